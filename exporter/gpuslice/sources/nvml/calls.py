"""Calling NVML so that one failure costs one value."""

from collections.abc import Callable
from typing import Any

import pynvml as nvml

# These say that this card, driver or caller never has the value. They are not faults.
_NEVER = {
    nvml.NVML_ERROR_NOT_SUPPORTED,
    nvml.NVML_ERROR_FUNCTION_NOT_FOUND,
    nvml.NVML_ERROR_NO_PERMISSION,
    nvml.NVML_ERROR_ARGUMENT_VERSION_MISMATCH,
}


class CardLostError(Exception):
    pass


class Calls:
    """The calls about one device."""

    def __init__(self, subject: str, failures: list[str]) -> None:
        self.subject = subject
        self.failures = failures
        self.reset_required = False

    def ask(self, function: Callable[..., Any], *arguments: Any, when: dict[int, Any] | None = None) -> Any:
        """The answer, or None. `when` gives the answer that an error code stands for."""
        try:
            return function(*arguments)
        except nvml.NVMLError as error:
            if when and error.value in when:
                return when[error.value]
            if error.value == nvml.NVML_ERROR_GPU_IS_LOST:
                raise CardLostError from None
            if error.value == nvml.NVML_ERROR_RESET_REQUIRED:
                self.reset_required = True
                self.failures.append(f"{self.subject} refuses some calls until it is reset; see dmesg for its XID")
            elif error.value not in _NEVER:
                self.failures.append(
                    f"{function.__name__} failed on {self.subject} ({error}), so its values are left out; "
                    "compare with nvidia-smi -q, and see dmesg"
                )
        except UnicodeDecodeError:
            self.failures.append(f"{function.__name__} gave junk on {self.subject}, so its value is left out")
        return None

    def first(self, *functions: Callable[..., Any], handle: Any) -> Any:
        """Older drivers have only the older version of a call."""
        for function in functions[:-1]:
            answer = self.ask(function, handle, when={nvml.NVML_ERROR_FUNCTION_NOT_FOUND: NotImplemented})
            if answer is not NotImplemented:
                return answer
        return self.ask(functions[-1], handle)


def scaled(value: float | None, *, times: float = 1, over: float = 1) -> float | None:
    return None if value is None else value * times / over
