"""Pydantic's errors, as one line that a user can act on."""

from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from facestream.errors import SettingError

Model = TypeVar("Model", bound=BaseModel)


def explain(error: ErrorDetails) -> str:
    """Pydantic's complaint, in the words of someone who writes YAML."""
    if error["type"] in ("model_type", "dict_type", "model_attributes_type"):
        return "should hold `key: value` lines, with a space after each colon"
    if error["type"] == "tuple_type":
        return "should be a list"
    if error["type"] == "string_type":
        return "should be text; put it in quotes"
    if error["type"] == "missing":
        return "is missing"
    return error["msg"].removeprefix("Value error, ").removeprefix("Input ")


def validated(model: type[Model], /, **values: Any) -> Model:
    """Build settings from command-line options or arguments."""
    try:
        return model(**values)
    except ValidationError as invalid:
        error = invalid.errors()[0]
        raise SettingError(f"{'.'.join(map(str, error['loc']))}: {explain(error)}") from None
