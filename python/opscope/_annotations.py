"""What a program can add to its profile. All do nothing outside a recording, or in compiled code."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable
from typing import Any, Self, TypeVar, cast

from opscope import _capture

Function = TypeVar("Function", bound=Callable[..., Any])


def is_being_traced() -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and bool(torch.compiler.is_dynamo_compiling())


def _checked(name: str, example: str) -> str:
    if not isinstance(name, str):
        kind = example.partition("(")[0]
        article = "an" if kind == "operator" else "a"
        raise TypeError(f"{article} {kind} needs a name, as in opscope.{example}, not {type(name).__name__}")
    return name


class Scope:
    """A context manager or decorator."""

    def __init__(self) -> None:
        self._open: list[_capture.Range] = []

    def _begin(self) -> _capture.Range:
        raise NotImplementedError

    def _anew(self) -> Self:
        """A decorated function can be running on several threads, and in several tasks."""
        twin = object.__new__(type(self))
        twin.__dict__.update(self.__dict__, _open=[])
        return twin

    def __enter__(self) -> Self:
        if not is_being_traced():
            self._open.append(self._begin())
        return self

    def __exit__(self, *exception: object) -> None:
        if not is_being_traced() and self._open:
            self._open.pop().end()

    def __call__(self, function: Function) -> Function:
        @functools.wraps(function)
        def within(*args: Any, **kwargs: Any) -> Any:
            if is_being_traced():
                return function(*args, **kwargs)
            with self._anew():
                return function(*args, **kwargs)

        @functools.wraps(function)
        async def within_async(*args: Any, **kwargs: Any) -> Any:
            with self._anew():
                return await function(*args, **kwargs)

        return cast(Function, within_async if inspect.iscoroutinefunction(function) else within)


class range(Scope):
    """A context manager or decorator whose name joins the path of all the work inside it."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.name = _checked(name, 'range("loss")')

    def _begin(self) -> _capture.Range:
        return _capture.begin_range(self.name)


class operator(Scope):
    """A context manager or decorator for a custom operator's body. Its own time is `NAME::pure_python`."""

    def __init__(self, name: str, *, backward: bool = False) -> None:
        super().__init__()
        self.name, self.backward = _checked(name, 'operator("Swish")'), bool(backward)

    def _begin(self) -> _capture.Range:
        return _capture.begin_python_operator(self.name, self.backward)


def counter(name: str, value: float) -> None:
    """Notes the present value of something, such as a queue's length."""
    if not is_being_traced():
        _capture.counter(_checked(name, 'counter("queued", 3)') or "(unnamed)", float(value))


def step() -> None:
    """Ends the current step and begins the next. Steps count from 0."""
    if not is_being_traced():
        _capture.mark_step()
