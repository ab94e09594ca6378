"""The running table that closes each lesson."""

from __future__ import annotations

from dataclasses import dataclass

from gpulab.lessons import workloads
from gpulab.lessons.problem import Problem
from gpulab.lessons.rungs import RUNGS, compile_rungs
from gpulab.measure.bench import bench
from gpulab.measure.leaderboard import Leaderboard
from gpulab.measure.machine import origin_of
from gpulab.measure.progress import with_progress
from gpulab.measure.results import PEERS
from gpulab.measure.tables import Table, Tabular, figure, percent


@dataclass(frozen=True, repr=False)
class Ladder(Tabular):
    lesson: int
    boards: tuple[Leaderboard, ...]
    _workloads: tuple[Problem, ...]  # As they were asked for. A board may have a smaller batch.

    def _table(self) -> Table:
        rows: list[list[str]] = []
        new = set()
        for board, problem in zip(self.boards, self._workloads, strict=True):
            peers = (board.eager.microseconds, board.compiled.microseconds, board.floor)
            workload = [self._label(board, problem), *map(figure, peers)]
            for row in board.rows[: -len(PEERS)]:
                lesson = RUNGS[row.name].lesson
                if lesson == self.lesson:
                    new.add(len(rows))
                speeds = (figure(row.over_eager, "×"), figure(row.over_compiled, "×"))
                name = f"{lesson:02} {row.name}" + " (WRONG)" * (row.correct is False)
                rows.append(
                    [
                        *workload,
                        name,
                        figure(row.microseconds),
                        *speeds,
                        percent(row.share_of_floor),
                    ]
                )
                workload = [""] * len(workload)
        return Table(
            title="The ladder so far (times in µs)",
            header=(
                *("workload", "eager", "compiled", "floor", "rung", "time"),
                *("over eager", "over compiled", "of floor"),
            ),
            rows=rows,
            text_columns=frozenset({0, 4}),
            notes=self._notes(),
            bold_rows=frozenset(new),
        )

    def _label(self, board: Leaderboard, problem: Problem) -> str:
        words = [workloads._SHORT_NAMES[problem]]
        if board.problem != problem:
            words.append(f"batch {board.problem.shape[0]:,} of {problem.shape[0]:,}")
        if board.recorded and not all(other.recorded for other in self.boards):
            words.append("recorded")
        return ", ".join(words)

    def _notes(self) -> list[str]:
        origins = (origin_of(board.machine, recorded=board.recorded) for board in self.boards)
        notes = [f"{origin}." for origin in dict.fromkeys(origins)]
        if any(board._cut for board in self.boards):
            notes.append("Where a batch is named, the whole one does not fit in the GPU's memory.")
        remarks = (
            f"{row.name}: {row.note}." for board in self.boards for row in board.rows if row.note
        )
        return [*notes, *dict.fromkeys(remarks)]


def ladder(lesson: int) -> Ladder:
    """Every rung up to a lesson, as it ships, beside PyTorch and the floor."""
    rungs = [each for each in RUNGS.values() if each.lesson <= lesson]
    modules = compile_rungs(each.name for each in rungs)
    problems = dict.fromkeys(problem for each in rungs for problem in each.workloads)
    boards = [
        bench([modules[each.name] for each in rungs if problem in each.workloads], problem)
        for problem in with_progress(problems, "workloads")
    ]
    return Ladder(lesson, tuple(boards), tuple(problems))
