"""A row's context as users give it, checked against the columns that a domain was trained with."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from ...core.cells import is_missing
from ...core.errors import Refusal, option
from .configuration_classifier import Domain


def read_context(domain: Domain, context: Any) -> Mapping[str, Any] | str:
    """Named values; or free text as it is, where the language model reads all of several columns.

    Raises:
        Refusal: If the domain was trained with no such context.
    """
    columns = domain.context_columns
    if isinstance(context, pd.Series):
        context = context.to_dict()
    if context is None or (not isinstance(context, Mapping) and is_missing(context)):
        return {}
    if not isinstance(context, str | Mapping):
        raise Refusal(f"Context is text or a dict of named values, not {type(context).__name__}.")
    if context and not columns:
        how = option("--context_columns")
        raise Refusal(f"This model was trained without context. Leave it out, or train with {how}.")
    if isinstance(context, str):
        if len(homes := domain.text_columns or columns) == 1:
            return {homes[0]: context}
        if domain.text_columns != columns:
            raise Refusal(f"This model reads the context {columns}. Give it as a dict of those, not as free text.")
    elif unknown := [name for name in context if name not in columns]:
        raise Refusal(f"This model was trained with the context {columns}, and not with {unknown}.")
    return context
