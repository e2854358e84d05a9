"""What every part of the settings shares: strict keys, names, and hints for a misspelt one."""

import difflib
from collections.abc import Iterable
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict

from facestream.names import check_name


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
