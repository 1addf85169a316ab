"""Renders leaderboard.html, and synthetic.html on the frauds that a generator invents."""

from collections.abc import Sequence

from markupsafe import Markup

from fraud_assets.lab.fidelity import Fidelity, Histograms
from fraud_assets.lab.leaderboard import Leaderboard
from fraud_assets.lab.trials import RECALLS, Trial
from fraud_assets.reports.charts import BLUE, GREY, RED, chart, clipped
from fraud_assets.reports.render import render

COLOURS = (BLUE, RED, "#23794b", "#d99a1b", "#7b4fa3", "#2aa5b8", "#1c2330", "#d16ba5")


def render_lab_pages(board: Leaderboard) -> dict[str, str]:
    # To fit one page, each kind of generator is shown only for its best recipe.
    generators = {
        one.recipe.imbalance: (one.recipe.name(), one.fidelity, _fidelity_charts(one.fidelity))
        for one in {one.recipe.imbalance: one for one in reversed(board.ranked)}.values()
        if one.fidelity
    }
    return {
        "leaderboard.html": render(
            "leaderboard.html",
            board=board,
            rows=board.table().rows(named=True),
            colours=COLOURS,
            charts=_curves(board.ranked),
            tree=next((one for one in board.ranked if one.tree), None),
            has_generators=bool(generators),
        ),
        "synthetic.html": render("synthetic.html", board=board, generators=generators),
    }


def _curves(ranked: Sequence[Trial]) -> dict[str, Markup]:
    """Draws the leaders' curves in the colours that the table gives them, and the rest in grey."""
    styles = [(colour, 1.5) for colour in COLOURS] + [("#c9ced8", 0.8)] * len(ranked)
    last_first = list(zip(ranked, styles, strict=False))[::-1]
    with chart("Recall", "Precision") as precision:
        for trial, (colour, width) in last_first:
            precision.axes.plot(RECALLS, trial.precision_curve, color=colour, linewidth=width)
        precision.axes.set(xlim=(0, 1.01), ylim=(0, 1.04))
    with chart("False positive rate", "Recall") as roc:
        for trial, (colour, width) in last_first:
            roc.axes.plot(trial.false_positive_curve, RECALLS, color=colour, linewidth=width)
        roc.axes.set_xscale("symlog", linthresh=1e-4)
        rates = (0, 1e-4, 1e-3, 1e-2, 0.1, 1)
        roc.axes.set_xticks(rates, [f"{100 * rate:g}%" for rate in rates])
        roc.axes.set(xlim=(-1e-5, 1), ylim=(0, 1.04))
    return {"Precision and recall": precision.svg, "ROC curves": roc.svg}


def _fidelity_charts(fidelity: Fidelity) -> dict[str, dict[str, Markup]]:
    by_distance = sorted(fidelity.columns.items(), key=lambda item: -item[1].distance)
    return {
        "nearest": {
            "Distance to the nearest fraud that it was fitted on": _overlaid(
                fidelity.nearest, (5.2, 3.0), ("Held-out real", "Synthetic")
            )
        },
        "correlations": {
            "Correlations of real frauds": _heatmap(fidelity.real_correlations),
            "Correlations of synthetic frauds": _heatmap(fidelity.synthetic_correlations),
        },
        "columns": {
            f"{clipped(name, 40)} ({one.distance:.2f})": _overlaid(one, (5.2, 2.0), (None, None))
            for name, one in by_distance
        },
    }


def _overlaid(
    shares: Histograms, size: tuple[float, float], labels: Sequence[str | None]
) -> Markup:
    with chart(size=size) as drawing:
        drawing.axes.stairs(shares.real, shares.edges, fill=True, color=GREY, label=labels[0])
        drawing.axes.stairs(shares.synthetic, shares.edges, color=RED, lw=1.5, label=labels[1])
        drawing.axes.locator_params(nbins=4)
    return drawing.svg


def _heatmap(correlations: list[list[float]]) -> Markup:
    with chart(size=(5.2, 4.2), margins=(0.04, 0.04)) as drawing:
        image = drawing.axes.imshow(correlations, cmap="RdBu_r", vmin=-1, vmax=1)
        drawing.axes.set_axis_off()
        drawing.axes.figure.colorbar(image, shrink=0.8)
    return drawing.svg
