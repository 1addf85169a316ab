"""Defines `fraud rules`, `fraud rules test` and `fraud rules suggest`."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Annotated

import typer
from rich.table import Table

from fraud_assets.base.errors import FraudError
from fraud_assets.cli.common import (
    HomeOption,
    command_for,
    console,
    print_section,
    printable,
    table_of_figures,
)
from fraud_assets.records.home import Home

if TYPE_CHECKING:
    from fraud_assets.decisions.policy.in_force import PolicyInForce
    from fraud_assets.decisions.policy.rule_records import RuleRecord
    from fraud_assets.decisions.policy.trial import Trial
    from fraud_assets.evaluation.shares import Estimate
    from fraud_assets.records.records import Records
    from fraud_assets.warehouse.tables import Warehouse

app = typer.Typer()
Days = Annotated[float, typer.Option(min=0.01, max=36_500, help="How far back to look.")]
DAYS = 120
HOW = (
    "Figures count the hits whose labels are in. Intervals are 95%, with a card as one observation."
)


@app.callback(invoke_without_command=True)
def rules(context: typer.Context, home: HomeOption = None) -> None:
    """Show how each rule has really done, try a condition, or have some suggested."""
    context.obj = home
    if context.invoked_subcommand:
        return
    from fraud_assets.decisions.policy.rule_records import rule_records

    with _opened(place := Home.at(home)) as (warehouse, records, in_force):
        decider = in_force.decider
        found = rule_records(warehouse, records, decider.policy)
    print_section("Policy", f"version {decider.version}", decider.policy.actions.describe())
    for record in found:
        console.print()
        _print_record(record)
    if not found:
        test = command_for(place, 'rules test "amount > 500"')
        console.print(f"\nThere are no rules. Try a condition with {test},")
        console.print(f"and add it to {place.settings_file} under [rules.NAME].")
    if in_force.refusal:
        raise FraudError(f"\n{in_force.refusal}")


@app.command("test")
def try_out(
    context: typer.Context,
    expression: Annotated[str, typer.Argument(help="SQL over the row, its features and `score`.")],
    days: Days = DAYS,
    home: HomeOption = None,
) -> None:
    """Show what a condition would have hit, and what it adds to the present policy."""
    from fraud_assets.decisions.policy.studies import try_condition

    with _opened(Home.at(home or context.obj)) as (warehouse, _, in_force):
        alone, added = try_condition(warehouse, in_force.decider, expression, days)
    console.print(_table({"all its hits": alone, "those now approved": added}), soft_wrap=False)
    console.print(
        f"{HOW}\nThe second column is what it adds to the present rules and score bands, on the "
        "days that have scores.\nEach score is by a model that had not seen its row."
    )


@app.command()
def suggest(context: typer.Context, days: Days = DAYS, home: HomeOption = None) -> None:
    """Propose short rules for frauds that the policy misses, judged on later days."""
    import tomlkit

    from fraud_assets.decisions.policy import studies

    with _opened(place := Home.at(home or context.obj)) as (warehouse, records, in_force):
        found = studies.suggest(warehouse, in_force.decider, days)
        has_model = bool(records.models.champions())
    taken, sections = in_force.decider.policy.rules, {}
    names = (name for at in range(1, len(taken) + 9) if (name := f"suggested_{at}") not in taken)
    for one in found:
        trials = {"found on": one.earlier, "judged on": one.later}
        console.print(printable(one.when), style="bold")
        console.print(_table(trials), "", soft_wrap=False)
        if one.holds:
            sections[next(names)] = {"when": one.when, "action": "review", "shadow": True}
        else:
            console.print("It did not hold on the later days, and is not proposed.\n")
    if found:
        console.print(
            f"{HOW}\nOnly what the policy and the rules above miss counts. Trust `judged on`."
        )
    if sections:
        console.print(f"\nPaste these at the end of {place.settings_file}:\n")
        console.print(printable(tomlkit.dumps({"rules": sections})))
    else:
        console.print("No short rule for the missed frauds has held.")
        if has_model:
            console.print(f"For more days of scores: {command_for(place, 'backtest --folds 8')}")


@contextmanager
def _opened(home: Home) -> Iterator[tuple["Warehouse", "Records", "PolicyInForce"]]:
    from fraud_assets.decisions.policy.stored import policy_of
    from fraud_assets.records.records import Records
    from fraud_assets.upgrades import upgraded
    from fraud_assets.warehouse.tables import Warehouse

    with closing(Warehouse.published(upgraded(home, console.print), "features")) as warehouse:
        yield warehouse, (records := Records(home)), policy_of(home, records, warehouse)


def _print_record(record: "RuleRecord") -> None:
    rule, trial = record.rule, record.trial
    console.print(printable(f"{record.name}: {'shadow ' * rule.shadow}{rule.action}"), style="bold")
    print_section("  When", " ".join(rule.when.split()))
    if trial is None:
        print_section("  Hits", "It is new, and has taken part in no decision yet.")
    elif trial.hits:
        print_section(
            "  Hits",
            f"{trial.hits:,} in {record.decisions:,} decisions from {_period(trial)}, "
            f"{trial.hits_a_day:,.1f} a day",
            f"{record.changed:,} {'would get' if rule.shadow else 'got'} another action by it",
        )
        known = [
            f"labelled hits: {trial.labelled_hits:,}; precision {_spelt(trial.precision, '.0%')}",
            f"frauds: {trial.frauds.value or 0:,.0f}, for {trial.money.value or 0:,.0f}; genuine "
            f"payments: {trial.genuine.value:,.0f}; their cardholders: {trial.cardholders:,}",
        ]
        print_section("  Known", *known if trial.labelled_hits else ["no hit has a label"])
    print_section("  Note", *record.notes, *filter(None, [record.caveat]))


def _table(trials: dict[str, "Trial"]) -> Table:
    table = table_of_figures("", "", *trials)
    columns = [_figures(one) for one in trials.values()]
    for name in columns[0]:
        table.add_row(name, *(one[name] for one in columns))
    return table


def _figures(trial: "Trial") -> dict[str, str]:
    return {
        "days": _period(trial),
        "hits": f"{trial.hits:,}",
        "hits a day": f"{trial.hits_a_day:,.1f}",
        "declined anyway": f"{trial.declined_anyway:,}",
        "stopped by the service": f"{trial.stopped:,}",
        "hits with a label": f"{trial.labelled_hits:,}",
        "precision": _spelt(trial.precision, ".1%"),
        "frauds caught": _spelt(trial.frauds),
        "  of all frauds": f"{trial.all_frauds:,.0f}",
        "money caught": _spelt(trial.money),
        "  of all fraud money": f"{trial.all_money:,.0f}",
        "genuine payments hit": _spelt(trial.genuine),
        "their money": f"{trial.genuine_money:,.0f}",
        "cardholders hit": f"{trial.cardholders:,}",
    }


def _period(trial: "Trial") -> str:
    return f"{trial.first_at:%Y-%m-%d} to {trial.last_at:%Y-%m-%d}"


def _spelt(estimate: "Estimate", form: str = ",.0f") -> str:
    value, low, high = estimate
    return "n/a" if value is None else f"{value:{form}} ({low:{form}}–{high:{form}})"
