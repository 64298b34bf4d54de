"""A job that goes on beside the worker's loop."""

import asyncio
from collections.abc import Awaitable, Callable


class Background:
    """Holds one job at a time. A job's failure is raised once, to whoever next waits for it or starts another."""

    def __init__(self) -> None:
        self._task: asyncio.Future[None] | None = None

    @property
    def running(self) -> bool:
        return self._task is not None and not self._task.done()

    async def start(self, job: Callable[[], Awaitable[None]]) -> None:
        await self.finished()
        self._task = asyncio.ensure_future(job())

    async def finished(self) -> None:
        task, self._task = self._task, None
        if task:
            await task

    async def aclose(self) -> None:
        """Wait for the job. Its failure must not hide the one that ended the loop."""
        await asyncio.gather(self.finished(), return_exceptions=True)
