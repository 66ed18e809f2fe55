"""The pages of docs/reference, made from the code. `make docs` writes them."""

from generate import api, keys, terms

_NOTE = "<!-- `make docs` generates this page. Change the docstrings and comments in the code. -->"


def pages() -> dict[str, str]:
    """The text of each page, by its file's name."""
    makers = {
        "api.md": api.functions_page,
        "env.md": api.env_page,
        "terms.md": terms.page,
        "commands.md": keys.commands_page,
        "task.md": keys.task_page,
        "algorithms.md": keys.algorithms_page,
    }
    return {name: "\n\n".join([_NOTE, *filter(None, f())]) + "\n" for name, f in makers.items()}
