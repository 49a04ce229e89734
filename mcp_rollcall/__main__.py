"""The entry point. Grading workers import it too, so it loads nothing until it is called."""

import gc
import sys


def main() -> None:
    if sys.platform == "win32":
        print("error: mcp-rollcall needs Linux or macOS; on Windows, run it in WSL", file=sys.stderr)
        sys.exit(2)
    gc.disable()  # imports make many objects and no garbage
    from mcp_rollcall.cli.main import app_for, run

    app = app_for(*sys.argv[1:2])
    gc.freeze()
    gc.enable()
    run(app)


if __name__ == "__main__":
    main()
