"""Rewrite the parts of the docs that come from the code. With --check, only say whether they are current.

A part is marked `<!-- generated: NAME -->`. NAME is a key of PARTS, or the dotted name of a module, class or function,
whose docstring is then taken from its second paragraph on.
"""

import inspect
import pkgutil
import re
import sys
from itertools import groupby
from pathlib import Path

import limits
import requirements
import typer
from typer.core import TyperGroup

from analysis.db.macros import SHARED_QUERIES
from analysis.figures import FIGURES
from analysis.site.glossary import TERMS
from checks.access.classify import REASONS
from checks.clients.causes import CAUSES
from checks.clients.model_apis import MODEL_APIS, SOURCES_READ
from checks.clients.sdks import SDKS
from checks.judging.catalogue import CATALOGUE
from checks.observation.features import FEATURES
from checks.observation.transcript import Depth
from checks.plan.fragile import FRAGILE
from checks.plan.probes import PROBES
from checks.protocol.revisions import R2026_07
from checks.traits import DEFINITIONS, Kind
from mcp_rollcall.cli.commands.rules import depth_text, levels_text
from mcp_rollcall.cli.main import app_for
from scanner.formats.table import Narrowed
from scanner.formats.tables import TABLES


def table(columns, rows):
    lines = [columns, ["---"] * len(columns), *rows]
    return "\n".join("| " + " | ".join(str(cell).replace("|", "\\|") for cell in line) + " |" for line in lines)


def rules():
    def row(rule):
        name = f"[`{rule.id}`]({rule.url})" if rule.url else f"`{rule.id}`"
        fix = re.sub(r"([_*<])", r"\\\1", rule.fix)
        return name, levels_text(rule), depth_text(rule), rule.meaning, fix

    groups = groupby(sorted(CATALOGUE, key=lambda rule: rule.group), lambda rule: rule.group)
    columns = ("Rule", "Level by revision", "Depth", "Passes when", "Fix")
    return "\n\n".join(f"## {group}\n\n{table(columns, map(row, members))}" for group, members in groups)


def columns():
    def row(each, column):
        narrowed = f". In an export: {column.public.note}" if isinstance(column.public, Narrowed) else ""
        exported = "yes" if column in each.public_columns else ""
        return f"`{column.name}`", f"`{column.kind}`", exported, column.meaning + narrowed

    def section(each):
        privacy = {True: "", False: " It is private."}.get(each.public, " An export has only its public rows.")
        key = ", ".join(f"`{name}`" for name in each.key)
        rows = table(("Column", "Type", "Exported", "Meaning"), [row(each, column) for column in each.columns])
        return f"## {each.name}\n\nOne row is {each.row}. Key: {key}.{privacy}\n\n{rows}"

    return "\n\n".join(map(section, TABLES.values()))


def features():
    def row(each):
        removal = f"May go from {each.earliest_removal}. " if each.earliest_removal else ""
        gone = f"Last in {each.until}. " if each.until and not removal else ""
        future = f"{removal}{gone}Successor: {each.successor}" if each.successor else ""
        return f"[`{each.id}`]({each.url})", each.meaning, each.since or "", each.status, future

    return table(("Feature", "Present when", "Since", "Status", "Outlook"), map(row, FEATURES))


def sdks():
    rows = [(f"`{each.id}`", f"[{each.title}]({each.source})", each.version) for each in SDKS]
    return table(("Client", "Is", "Version"), rows)


def model_apis():
    def row(api, limit):
        repository = "/".join(limit.source.split("/")[3:5])
        return f"`{api.id}`", limit.says, f"[{repository}]({limit.source})"

    rows = [row(api, limit) for api in MODEL_APIS for limit in api.limits]
    return f"The sources were read on {SOURCES_READ}.\n\n" + table(("Client", "Limit", "Source"), rows)


def causes(*, doubts):
    def escaped(text):
        return re.sub(r"([_*<$])", r"\\\1", text)

    chosen = [cause for cause in CAUSES.values() if cause.is_doubt == doubts]
    return table(("Cause", "Meaning", "Fix"), [(f"`{c.id}`", escaped(c.meaning), escaped(c.fix)) for c in chosen])


def probes(*depths):
    return table(("Probe", "What is sent"), [(f"`{name}`", what) for name, (d, what) in PROBES.items() if d in depths])


def fragile_stacks():
    def row(stack):
        withheld = ", ".join(f"`{probe}`" for probe in PROBES if probe in stack.rules_out)
        if stack.linger_seconds:
            withheld += f"Closing its stream, for {stack.linger_seconds} s"
        return stack.name, stack.sign.__doc__, withheld, stack.source

    return table(("Stack", "Sign", "Withheld", "Source"), map(row, FRAGILE))


def commands():
    def sections(group, parent):
        for name in group.list_commands(parent):
            command = group.get_command(parent, name)
            context = typer.Context(command, parent=parent, info_name=name, terminal_width=110)
            title = context.command_path.removeprefix("mcp-rollcall ")
            yield f"## {title}\n\n```text\n{command.get_help(context)}\n```"
            if isinstance(command, TyperGroup):
                yield from sections(command, context)

    root = typer.main.get_command(app_for())
    return "\n\n".join(sections(root, typer.Context(root, info_name="mcp-rollcall")))


def figures():
    rows = [(f"[`{id_}`](../../analysis/figures/{id_}.sql)", each.question(R2026_07)) for id_, each in FIGURES.items()]
    return table(("Figure", "Question"), rows)


def glossary():
    return table(("Term", "Meaning"), [(term.name, term.meaning.format(revision=R2026_07)) for term in TERMS])


def traits():
    def row(each):
        column = "sdk_family" if each.kind is Kind.SDK else each.kind
        advice = " ".join(step for step in (each.upgrade, each.setting) if step)
        return f"`{column}`", f"`{each.name}`", each.label, advice

    rows = [row(each) for kind in Kind for each in DEFINITIONS.values() if each.kind is kind]
    return table(("Column", "Value", "Is", "Advice if it is not ready"), rows)


def python_names(*names):
    """A heading, a signature and the docstring for each of these public names."""
    sections = []
    for name in names:
        value = pkgutil.resolve_name(f"mcp_rollcall:{name}")
        heading = f"### `{name}`"
        if inspect.isfunction(value) or name in ("Probe", "Problem", "Doubt"):
            heading += f"\n\n`{name}{bare_signature(value)}`"
        sections.append(f"{heading}\n\n{inspect.getdoc(value)}")
    return "\n\n".join(sections)


def bare_signature(function):
    """A signature without `self` and annotations. Each default that a dataclass makes here is an empty dict."""
    parameters = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
    signature = inspect.Signature([each.replace(annotation=each.empty) for each in parameters])
    return str(signature).replace("<factory>", "{}")


def part(name):
    if name in PARTS:
        return PARTS[name]
    return inspect.getdoc(pkgutil.resolve_name(name)).partition("\n\n")[2]


PARTS = {
    "python check": python_names("check", "CheckResult", "CheckFinding"),
    "python scans": python_names("open_scan", "Scans", "Scans.query", "Scans.manifests", "WithheldWarning"),
    "python rules": python_names("rule", "Problem", "Doubt", "Probe"),
    "commands": commands(),
    "limits": table(("What", "Limit", "Outcome"), limits.LIMITS),
    "figures": figures(),
    "glossary": glossary(),
    "traits": traits(),
    "fragile stacks": fragile_stacks(),
    "rules": rules(),
    "requirements": requirements.page(table),
    "columns": columns(),
    "features": features(),
    "sdks": sdks(),
    "model apis": model_apis(),
    "causes": causes(doubts=False),
    "doubts": causes(doubts=True),
    "shared": table(("Name", "Gives"), [(f"`{each.heading}`", each.meaning) for each in SHARED_QUERIES.values()]),
    "scan probes": probes(Depth.QUICK, Depth.CENSUS),
    "full probes": probes(Depth.FULL),
    "reasons": table(
        ("Access", "Reason", "The endpoint"), [(f"`{a}`", f"`{r}`", what) for r, (a, what) in REASONS.items()]
    ),
}
MARKED = re.compile(r"(<!-- generated: (.+?) -->\n).*?(<!-- end -->)", re.S)

if __name__ == "__main__":
    for page in Path(__file__).parent.rglob("*.md"):
        text = page.read_text()
        current = MARKED.sub(lambda found: f"{found[1]}{part(found[2])}\n{found[3]}", text)
        if current != text and "--check" in sys.argv:
            sys.exit(f"{page} is out of date")
        if current != text:
            page.write_text(current)
