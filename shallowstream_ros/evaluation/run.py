"""One evaluation: what is still to be asked, and the results of what has been."""

import json
import shutil
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from shallowstream_ros.errors import InputError
from shallowstream_ros.evaluation.asking import Reply, Task
from shallowstream_ros.evaluation.formats.benchmark import NotRun
from shallowstream_ros.evaluation.formats.reading import QuestionSet
from shallowstream_ros.evaluation.journal import EARLIER, EXPORTS, MEMORY, METHODS, Journal, method_files
from shallowstream_ros.evaluation.methods import PRODUCT, Indexing, Method, method_named
from shallowstream_ros.evaluation.provenance import Provenance, digest
from shallowstream_ros.evaluation.recordings import Recordings, check_times
from shallowstream_ros.evaluation.results import Result, as_lines, is_results, labelled
from shallowstream_ros.evaluation.worker import Job, Worker
from shallowstream_ros.fleet.spreading import WorkerDiedError, spread
from shallowstream_ros.outputs import Output, write_beside_others, write_private
from shallowstream_ros.settings import Settings

Names = tuple[str, ...]
"""The recordings that a question names. With none, it is asked of the run's own."""


class Run:
    """Make it, `open` the recordings, `start` it, ask, and `write` the results."""

    def __init__(self, out: Path, asked: QuestionSet, methods: Sequence[Method]) -> None:
        self.output = Output(out, "the results of an evaluation", is_results)
        self.journal = Journal(self.output.path)
        self.recordings: dict[Names, Recordings] = {}
        self.failed: dict[Names, NotRun] = {}
        """The recordings that could not be replayed."""
        self.set_aside: list[Path] = []
        """Copies of the earlier results that `write` has replaced."""
        self._asked = asked
        self._methods = methods
        self._contents: dict[Names, object] = {}
        self._provenance = Provenance({}, {})

    def open(self, paths: Sequence[Path], topics: Sequence[str], settings: Settings) -> None:
        """Open every recording, and check the questions' times against it.

        A benchmark's times are taken as they are, and one of its videos that cannot be read does not stop it.
        """
        groups = defaultdict(list)
        for question in self._asked.questions:
            groups[question.recording].append(question)
        for names, questions in groups.items():
            recordings = Recordings.named(names, paths, topics)
            try:
                sources = recordings.open(settings)
            except InputError as error:
                if not self._asked.benchmark:
                    raise
                self._fail(names, recordings, error)
                continue
            if not self._asked.benchmark:
                check_times(recordings, sources, questions)
            self.recordings[names] = recordings
            self._contents[names] = [(source.fingerprint, source.cameras) for source in sources]
        if not self.recordings:
            raise InputError(next(iter(self.failed.values())).cause)

    def start(self, provenance: Provenance) -> None:
        self._provenance = provenance
        self.journal.start()
        # A report shows the memory that is kept beside the results, so it must be of this run.
        made_from = {"of": self._key(list(self._contents.values()))}
        if self.journal.rows.get((MEMORY, "")) != made_from:
            shutil.rmtree(self.journal.folder / MEMORY, ignore_errors=True)
            self.journal.add(MEMORY, "", made_from)

    def tasks(self, done: bool) -> list[Task]:
        """Return the tasks that have a reply, or those that have none. A repeated question is one task."""
        tasks = {(task.method, task.key): task for method in self._methods for task in self._tasks(method)}
        return [task for task in tasks.values() if self._is_done(task) == done]

    def keep(self, reply: Reply) -> None:
        self.journal.add(reply.task.method.name, reply.task.key, reply.row, reply.images)

    def replay(self, settings: Settings, address: str, workers: int, on_reply: Callable[[], object]) -> None:
        """Do all that is left, here or on the Ray cluster at `address`."""
        jobs = self._jobs(keeps_memory=not address and len(self.recordings) == 1)
        if not jobs:
            return
        replies = self._on_ray(jobs, settings, address, workers) if address else self._here(jobs, settings)
        for reply in replies:
            self.keep(reply)
            on_reply()

    @property
    def timeout(self) -> float:
        return float(self._provenance.settings["timeout"])

    @property
    def not_run(self) -> list[NotRun]:
        return [*self._asked.not_run, *self.failed.values()]

    def write(self) -> dict[str, list[Result]]:
        """Write and return each method's results, in the questions' order. Earlier runs' methods are too."""
        earlier = [method_named(name) for name, _ in self.journal.rows if name != MEMORY]
        benchmark = self._asked.benchmark
        run = replace(
            self._provenance,
            recordings=digest(repr(sorted(map(repr, self._contents.values()))).encode()),
            benchmark=benchmark.NAME if benchmark else "",
            not_run=sum(each.questions for each in self.not_run),
        )
        rows = defaultdict(list)
        for method in dict.fromkeys([*self._methods, *earlier]):
            for task in self._tasks(method):
                reply = self.journal.rows.get((method.name, task.key))
                if reply and task.question.recording not in self.failed:
                    rows[method.name].append(labelled(task.question, reply, method.name, run))
        if PRODUCT.name not in rows:
            raise InputError(next(iter(self.failed.values())).cause)

        out = self.output.path
        files = {self._file_of(name): as_lines(own) for name, own in rows.items()}
        for path in (out, *method_files(out)):
            self._set_aside(path, files.get(path, b""))
            if path not in files:
                path.unlink()
        self.output.write(files.pop(out))
        for path, data in files.items():
            write_private(path, data)
        results = {name: [Result.model_validate(row) for row in own] for name, own in rows.items()}
        if benchmark:
            for name, own in results.items():
                exported = benchmark.export(self._asked.entries, own)
                write_private(self.export_of(name), json.dumps(exported, indent=2).encode())
        return results

    def export_of(self, method: str) -> Path:
        """Each has a folder to itself, since a benchmark's scorer may read every file in one."""
        return self.journal.folder / EXPORTS / method / f"{method}.json"

    def _file_of(self, method: str) -> Path:
        is_product = method == PRODUCT.name
        return self.output.path if is_product else self.journal.folder / METHODS / f"{method}.jsonl"

    def _set_aside(self, path: Path, new: bytes) -> None:
        """Keep a copy of a results file that holds any line which the new one lacks."""
        old = path.read_bytes() if path.is_file() else b""
        if not set(old.splitlines()) <= set(new.splitlines()):
            self.set_aside.append(write_beside_others(self.journal.folder / EARLIER / path.name, old))

    def _key(self, *parts: object) -> str:
        return digest(json.dumps([self._provenance.deciding(), *parts], sort_keys=True).encode())

    def _tasks(self, method: Method) -> Iterator[Task]:
        """A key stands for all that a reply depends on, so a mended label costs no new reply."""
        for question in self._asked.questions:
            if contents := self._contents.get(question.recording):
                spans = question.spans if method.name == "right-frame" else ()
                order = question.find().order if question.finds else None
                as_asked = (
                    question.question,
                    question.choices,
                    question.at,
                    order,
                    bool(question.inventory),
                    bool(question.changes),
                )
                yield Task(method, self._key(contents, as_asked, spans), question)

    def _is_done(self, task: Task) -> bool:
        """A question that ran out of time is asked again once it is given more."""
        row = self.journal.rows.get((task.method.name, task.key))
        return row is not None and row.get("timeout", self.timeout) >= self.timeout

    def _jobs(self, keeps_memory: bool) -> list[Job]:
        groups: dict[tuple[Indexing | None, Names], list[Task]] = defaultdict(list)
        for task in self.tasks(done=False):
            groups[task.method.indexing, task.question.recording].append(task)
        jobs = []
        for (indexing, names), tasks in groups.items():
            job = Job(self.recordings[names], indexing, tasks)
            if keeps_memory and tasks[0].method == PRODUCT:
                # A report shows this memory beside every question, also those that have their replies.
                until = max(task.moment for task in self._tasks(PRODUCT))
                job = replace(job, memory_dir=str(self.journal.folder / MEMORY), until=until)
            jobs.append(job)
        # The baselines use the product's models, so they go before any others are loaded.
        order = list(dict.fromkeys([PRODUCT.indexing, None, *(job.indexing for job in jobs)]))
        return sorted(jobs, key=lambda job: order.index(job.indexing))

    def _here(self, jobs: Sequence[Job], settings: Settings) -> Iterator[Reply]:
        worker = Worker(settings)
        for job in jobs:
            try:
                yield from worker(job)
            except InputError as error:
                self._fail(job.tasks[0].question.recording, job.recordings, error)

    def _on_ray(self, jobs: Sequence[Job], settings: Settings, address: str, workers: int) -> Iterator[Reply]:
        for job, outcome in spread(Worker, jobs, settings, address, workers):
            if isinstance(outcome, InputError | WorkerDiedError):
                self._fail(job.tasks[0].question.recording, job.recordings, outcome)
            elif isinstance(outcome, Exception):
                raise outcome
            else:
                yield from outcome

    def _fail(self, names: Names, recordings: Recordings, error: Exception) -> None:
        count = sum(question.recording == names for question in self._asked.questions)
        self.failed[names] = NotRun(str(recordings), str(error), count)
