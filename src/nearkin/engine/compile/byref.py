"""Pass named tuples from step to step by address. By value, a tuple of arrays would be hundreds of words a call."""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.core.typeconv import Conversion
from numba.core.typing.templates import AttributeTemplate
from numba.extending import infer_getattr, lower_cast, lower_getattr_generic, models, register_model


def as_passed(kind: types.Type) -> types.Type:
    """Pass constants as plain numbers, or each would compile a step anew, and named tuples by reference."""
    return _Reference(kind) if isinstance(kind, types.BaseNamedTuple) else types.unliteral(kind)


class _Reference(types.Type):
    """The address of a named tuple."""

    def __init__(self, target: types.BaseNamedTuple) -> None:
        super().__init__(f"&{target}")
        self.target = target

    def can_convert_from(self, _: Any, other: types.Type) -> Conversion | None:
        return Conversion.safe if other == self.target else None


@register_model(_Reference)
class _ReferenceModel(models.PrimitiveModel):
    def __init__(self, manager: Any, reference: _Reference) -> None:
        super().__init__(manager, reference, manager.lookup(reference.target).get_value_type().as_pointer())


@infer_getattr
class _ReferenceFields(AttributeTemplate):
    key = _Reference

    def generic_resolve(self, reference: _Reference, name: str) -> types.Type:
        return as_passed(reference.target[reference.target.fields.index(name)])


@lower_cast(types.BaseNamedTuple, _Reference)
def _refer(context: Any, builder: Any, kind: Any, _: Any, value: Any) -> Any:
    return cgutils.alloca_once_value(builder, value)


@lower_getattr_generic(_Reference)
def _field(context: Any, builder: Any, reference: _Reference, address: Any, name: str) -> Any:
    position = reference.target.fields.index(name)
    field = cgutils.gep_inbounds(builder, address, 0, position)
    return field if isinstance(reference.target[position], types.BaseNamedTuple) else builder.load(field)
