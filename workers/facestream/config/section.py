"""What every part of the settings shares: strict keys, names, and errors of one line."""

import difflib
from collections.abc import Iterable
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError
from pydantic_core import ErrorDetails

from facestream.errors import SettingError
from facestream.names import check_name

Model = TypeVar("Model", bound=BaseModel)


class Section(BaseModel):
    # Pydantic repeats the input in its errors, and the input may be a password.
    model_config = ConfigDict(
        extra="forbid", frozen=True, hide_input_in_errors=True, allow_inf_nan=False, defer_build=True
    )


Name = Annotated[str, AfterValidator(check_name)]


def suggestion(word: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown word: the nearest known one, or else all of them."""
    names = list(known)
    plain = word.strip().lower().replace("-", "_").replace(" ", "_")
    near = difflib.get_close_matches(plain, names, n=1) or [name for name in names if plain in name]
    return f"did you mean '{near[0]}'?" if near else f"expected one of {', '.join(names)}"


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
