"""Protobuf classes for just the fields that we read.

TensorBoard and wandb define these messages, but each would bring tens of megabytes with it.
"""

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

_Field = descriptor_pb2.FieldDescriptorProto


def message_class(messages: dict[str, dict[str, tuple[int, str]]]) -> Any:
    """The class of the first message. A field has a number and a type, with `*` if it repeats."""
    file = descriptor_pb2.FileDescriptorProto(name="log.proto", syntax="proto2")
    for name, fields in messages.items():
        message = file.message_type.add(name=name)
        for field_name, (number, kind) in fields.items():
            label = _Field.LABEL_REPEATED if kind.endswith("*") else _Field.LABEL_OPTIONAL
            field = message.field.add(name=field_name, number=number, label=label)
            if (kind := kind.rstrip("*")) in messages:
                field.type, field.type_name = _Field.TYPE_MESSAGE, f".{kind}"
            else:
                field.type = getattr(_Field, f"TYPE_{kind.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(next(iter(messages))))
