"""A repair plug: round what a suspect line returns."""

from collections.abc import Iterator

from bugs_buddy import RepairRequest


class RoundToCents:
    def generate_patches(self, request: RepairRequest) -> Iterator[tuple[str, str]]:
        for suspect in request.suspects:
            if suspect.code.startswith("return "):
                lines = request.sources[suspect.file].split("\n")
                rounded = f"return round({suspect.code.removeprefix('return ')}, 2)"
                lines[suspect.line - 1] = lines[suspect.line - 1].replace(suspect.code, rounded)
                yield suspect.file, "\n".join(lines)
