"""The running table that closes each lesson."""

from __future__ import annotations

from dataclasses import dataclass

from tqdm.auto import tqdm

from gpulab.lessons import workloads
from gpulab.lessons.rungs import RUNGS, compile_rungs
from gpulab.measure.bench import bench
from gpulab.measure.leaderboard import Leaderboard
from gpulab.measure.results import PEERS
from gpulab.measure.tables import Table, Tabular, figure, percent


@dataclass(frozen=True, repr=False)
class Ladder(Tabular):
    lesson: int
    boards: tuple[Leaderboard, ...]

    def _table(self) -> Table:
        rows: list[list[str]] = []
        new = set()
        for board in self.boards:
            peers = (board.eager.microseconds, board.compiled.microseconds, board.floor)
            workload = [workloads._SHORT_NAMES[board.problem], *map(figure, peers)]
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
            notes=[f"{origin}." for origin in dict.fromkeys(each.origin for each in self.boards)],
            bold_rows=frozenset(new),
        )


def ladder(lesson: int) -> Ladder:
    """Every rung up to a lesson, as it ships, beside PyTorch and the floor."""
    rungs = [each for each in RUNGS.values() if each.lesson <= lesson]
    modules = compile_rungs(each.name for each in rungs)
    problems = dict.fromkeys(problem for each in rungs for problem in each.workloads)
    boards = [
        bench([modules[each.name] for each in rungs if problem in each.workloads], problem)
        for problem in tqdm(problems, "workloads", delay=2, leave=False)
    ]
    return Ladder(lesson, tuple(boards))
