"""Classes that only older files hold, and what stands for each of them today."""

from collections.abc import Callable
from typing import Any

RETIRED: dict[str, Callable[[dict[str, Any]], Any]] = {}
