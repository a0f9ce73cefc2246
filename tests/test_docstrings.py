"""`help()` on a public name must be enough to call it."""

import dataclasses
import inspect
import re

import pytest

import fgar


def list_input_names(public_object):
    """Return the parameters of a function or constructor, and the fields of a dataclass."""
    if inspect.isclass(public_object) and issubclass(public_object, Exception):
        return []
    fields = dataclasses.fields(public_object) if dataclasses.is_dataclass(public_object) else ()
    return [*inspect.signature(public_object).parameters, *(field.name for field in fields)]


@pytest.mark.parametrize("public_name", fgar.__all__)
def test_docstring_describes_every_parameter_and_field(public_name):
    public_object = getattr(fgar, public_name)
    docstring = public_object.__doc__
    assert docstring
    if inspect.isclass(public_object):
        docstring += f"\n{public_object.__init__.__doc__ or ''}"
    # A name counts if it starts an entry of a section such as `Args`, or is in backticks.
    entry_names = re.findall(r"^ +\**(\w+):", docstring, re.MULTILINE)
    described_names = {*entry_names, *re.findall(r"`(\w+)`", docstring)}
    assert [name for name in list_input_names(public_object) if name not in described_names] == []
