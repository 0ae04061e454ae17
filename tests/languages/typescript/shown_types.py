"""A signature as a line of text, which is easier to compare than its tree."""

from bugs_buddy.languages.typescript.types.model import Parameter, Type


def shown(shape: Type) -> str:
    inner = [shown(each) for each in shape.of]
    match shape.kind:
        case "union":
            return "|".join(inner).replace("true|false", "boolean")
        case "object":
            return "{" + ", ".join(f"{key}: {each}" for key, each in zip(shape.keys, inner, strict=True)) + "}"
        case "tuple":
            return f"[{', '.join(inner)}]"
        case "optional":
            return f"?{inner[0]}"
        case "instance":
            return f"{'' if shape.keys else 'new '}{shape.text}({', '.join(inner)})"
        case "named":
            return f"@{shape.text}"
        case "unsupported":
            return f"!{shape.text}"
    return f"{shape.kind}<{', '.join(inner)}>" if inner else shape.text or shape.kind


def listed(parameters: list[Parameter]) -> str:
    """A guess is marked with ~."""
    return ", ".join(
        f"{'...' * each.is_rest}{each.name}: {'~' * each.is_guessed}{shown(each.type)}" for each in parameters
    )
