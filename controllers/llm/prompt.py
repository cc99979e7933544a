"""Prompt templates: ours by name, the user's by path."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined, TemplateError, TemplateSyntaxError, meta

from tidegauge.tasks.common.errors import UserError

OURS = Path(__file__).parents[1] / "prompts"


class Prompt:
    """A Jinja template. It may extend or include the files beside it, and ours."""

    def __init__(self, path: Path, ours: Sequence[Path] = (OURS,)) -> None:
        self.path = path
        self.users_files: dict[str, Path] = {}
        folders = ours if path.parent == OURS else [path.parent, *ours]
        self._loader = FileSystemLoader(folders, encoding="utf-8-sig")
        self._jinja = Environment(
            loader=self._loader,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            auto_reload=False,
        )
        try:
            self.sources = self._sources(path.name, {})
            self._template = self._jinja.get_template(path.name)
            # Each rendering copies these, which as a ChainMap takes longer than a turn's template does.
            self._template.globals = dict(self._template.globals)
        except TemplateSyntaxError as error:
            raise UserError(f"{path}, line {error.lineno}: {error.message}") from error
        except (TemplateError, OSError, UnicodeDecodeError) as error:
            raise UserError(f"{path} cannot be read as a UTF-8 template: {error}") from error
        if not self.sources[path.name].strip():
            raise UserError(f"The prompt {path} is empty. Write a template in it, or choose another.")

    def render(self, **variables: object) -> str:
        try:
            return self._template.render(variables).strip()
        except TemplateError as error:
            raise UserError(f"{self.path}: {error}. It may use: {', '.join(variables)}.") from error

    def _sources(self, name: str, found: dict[str, str]) -> dict[str, str]:
        found[name], file, _ = self._loader.get_source(self._jinja, name)
        if not Path(file).is_relative_to(OURS):
            self.users_files[str(self.path.parent / name)] = Path(file)
        for other in meta.find_referenced_templates(self._jinja.parse(found[name])):
            if other and other not in found:
                self._sources(other, found)
        return found


@cache
def load_prompt(name: str, native: bool = False) -> Prompt:
    """Cached, since a controller is built for each episode. The cache is cleared at each launch."""
    for path in (Path(name).expanduser(), Path("prompts", f"{name}.j2"), OURS / f"{name}.j2"):
        if path.is_file():
            return Prompt(path, [OURS / "native", OURS] if native else [OURS])
    ours = ", ".join(sorted(path.stem for path in OURS.glob("*.j2")))
    raise UserError(f"No prompt '{name}'. Give a template's path, a name in ./prompts/, or one of: {ours}.")
