"""Chooses the recipes that a comparison tries."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import get_args

from pydantic import ValidationError

from fraud_assets.base.errors import FraudError, did_you_mean
from fraud_assets.modeling.fitting import FeatureGroups, require_libraries
from fraud_assets.settings import first_problem
from fraud_assets.settings import recipe as parts
from fraud_assets.settings.recipe import Recipe

SHORT_LIST = (
    Recipe(),
    Recipe(estimator="lightgbm"),
    Recipe(estimator="logistic_regression"),
    Recipe(estimator="decision_tree"),
    Recipe(estimator="balanced_random_forest"),
    Recipe(imbalance="class_weights"),
    Recipe(imbalance="undersample"),
    Recipe(imbalance="smote"),
)


def options(features: FeatureGroups) -> dict[str, Sequence[str]]:
    """Returns what `all` stands for in each part of a recipe."""
    groups = list(dict.fromkeys(features.values()))
    return {
        "estimator": get_args(Recipe.model_fields["estimator"].annotation),
        "imbalance": get_args(parts.Imbalance),
        "encoding": get_args(parts.Encoding),
        "scaling": get_args(parts.Scaling),
        "selection": get_args(parts.Selection),
        "without": groups if len(groups) > 1 else [],
        "drop": get_args(parts.RowKind),
        "search": get_args(parts.Search),
    }


def plan(
    current: Recipe,
    features: FeatureGroups,
    choices: Mapping[str, Sequence[str]],
    budget: Mapping[str, object],
    everything: bool,
) -> list[Recipe]:
    """Lists the recipes to try. The current one is first, since the rest are compared with it."""
    known = options(features)
    if everything:
        singly = ({part: [value]} for part, values in known.items() for value in values)
        recipes = [one for choice in singly for one in _combined(Recipe(), choice, budget)]
    elif choices:
        chosen = {part: _checked(part, values, known, features) for part, values in choices.items()}
        recipes = list(_combined(current, chosen, budget))
        # What was asked for by name is refused at once, and not an hour later.
        for recipe in recipes if not any("all" in values for values in choices.values()) else ():
            require_libraries(recipe)
    else:
        recipes = list(SHORT_LIST)
    return list({recipe.toml(): recipe for recipe in (current, *recipes)}.values())


def _checked(
    part: str, values: Sequence[str], known: Mapping[str, Sequence[str]], features: FeatureGroups
) -> Sequence[str]:
    if part not in known:
        raise FraudError(f'A recipe has no part "{part}". It has {", ".join(known)}.')
    allowed = [*known[part], *(features if part == "without" else ())]
    for value in set(values) - {"all", *allowed}:
        raise FraudError(
            f'There is no {part.replace("without", "feature or group")} "{value}"'
            f"{did_you_mean(value, allowed)}. Choose from {', '.join([*known[part], 'all'])}."
        )
    return known[part] if "all" in values else values


def _combined(
    base: Recipe, choices: Mapping[str, Sequence[str]], budget: Mapping[str, object]
) -> Iterator[Recipe]:
    """Yields each model plain and with each mix of treatments, and a tuned one also untuned."""
    treatments = {part: values for part, values in choices.items() if part != "estimator"}
    models = [Recipe().but(estimator=name) for name in choices.get("estimator", ())] or [base]
    for model, values in product(models, product(*treatments.values())):
        changes = dict(zip(treatments, values, strict=True))
        recipes = [model]
        try:
            recipes.append(model.but(**changes | {"search": "none"}))
            recipes.append(model.but(**changes))
        except ValidationError as error:
            if all(len(values) == 1 for values in choices.values()):
                raise FraudError(f"{first_problem(error)[1]}. Choose another model.") from None
        for recipe in recipes:
            has_budget = recipe.search != "none" or recipe.estimator == "auto"
            yield _budgeted(recipe, budget) if has_budget else recipe


def _budgeted(recipe: Recipe, budget: Mapping[str, object]) -> Recipe:
    try:
        return recipe.but(**budget)
    except ValidationError as error:
        raise FraudError("Fix {}: {}.".format(*first_problem(error))) from None
