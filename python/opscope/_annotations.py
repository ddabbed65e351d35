"""What a program can add to its profile. Both do nothing outside a recording, or in compiled code."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable
from typing import Any, Self, TypeVar, cast

from opscope import _capture

Function = TypeVar("Function", bound=Callable[..., Any])


def _is_being_traced() -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and bool(torch.compiler.is_dynamo_compiling())


class range:
    """A context manager or decorator whose name joins the path of all the work inside it."""

    def __init__(self, name: str) -> None:
        if not isinstance(name, str):
            raise TypeError(f'a range needs a name, as in opscope.range("loss"), not {type(name).__name__}')
        self.name = name
        self._open: list[_capture.Range] = []

    def __enter__(self) -> Self:
        if not _is_being_traced():
            self._open.append(_capture.begin_range(self.name))
        return self

    def __exit__(self, *exception: object) -> None:
        if not _is_being_traced() and self._open:
            self._open.pop().end()

    def __call__(self, function: Function) -> Function:
        name = self.name

        @functools.wraps(function)
        def within(*args: Any, **kwargs: Any) -> Any:
            with range(name):
                return function(*args, **kwargs)

        @functools.wraps(function)
        async def within_async(*args: Any, **kwargs: Any) -> Any:
            with range(name):
                return await function(*args, **kwargs)

        return cast(Function, within_async if inspect.iscoroutinefunction(function) else within)


def step() -> None:
    """Ends the current step and begins the next. Steps count from 0."""
    if not _is_being_traced():
        _capture.mark_step()
