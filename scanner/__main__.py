"""The entry point. Grading workers import it too, so it loads nothing until it is called."""


def main() -> None:
    from scanner.cli.main import run

    run()


if __name__ == "__main__":
    main()
