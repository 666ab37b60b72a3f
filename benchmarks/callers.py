"""How each interface is asked for a feature."""

import asyncio
import json
from base64 import b64encode
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal

from benchmarks import mail_clients as clients
from benchmarks.daemons import serving
from benchmarks.programs import output_of, run_here, wait_until
from benchmarks.server import Server
from streamnb import AsyncClassifier, Classifier, Document, Lesson, Verdict
from streamnb.values.verdict import USUAL_EXPLAINED

Verb = Literal["classify", "explain", "learn", "unlearn"]

_FINE = (0, 3)  # `doctor` gives 3 for warnings.
_HTTP_BATCH = 1000
_OUR_MARKS = (b"spam; score", b"ham; score", b"unsure; score")


@dataclass(frozen=True)
class Job:
    """Some documents, which `path` holds too, and what to do with them."""

    verb: Verb
    documents: Sequence[Document]
    path: Path
    user: str | None

    @property
    def teaches(self) -> bool:
        return self.verb in ("learn", "unlearn")

    @property
    def explain(self) -> int:
        return USUAL_EXPLAINED if self.verb == "explain" else 0

    @property
    def lessons(self) -> list[Lesson]:
        return [Lesson(document, self.verb == "unlearn") for document in self.documents]

    @property
    def contents(self) -> list[Any]:
        return [document.content for document in self.documents]

    @property
    def labels(self) -> list[str]:
        return [label for document in self.documents for label in document.labels or ()]

    @property
    def flags(self) -> list[str]:
        return [f"--user={self.user}"] if self.user else []


@dataclass(frozen=True)
class Caller:
    """An open interface.

    Attributes:
        do: Carries out a job, and returns how many verdicts a trained model gave.
        pid: The process that does the work, if it is not this one.
        is_product: `do` runs streamnb's own code, so its CPU time counts.
    """

    do: Callable[[Job], int]
    pid: int | None = None
    is_product: bool = True


@contextmanager
def python(server: Server, singly: bool = False) -> Iterator[Caller]:
    def do(job: Job) -> int:
        if singly or len(job.documents) == 1:
            return _judged([_method(model, job)(document) for document in job.documents])
        return _judged(_method(model, job, "_many")(job.documents))

    with Classifier(config=server.config) as model:
        model.warm_up()
        yield Caller(do)


@contextmanager
def in_asyncio(server: Server) -> Iterator[Caller]:
    async def do(job: Job) -> int:
        return _judged(await asyncio.gather(*map(_method(model, job), job.documents)))

    with asyncio.Runner() as loop, Classifier(config=server.config) as blocking:
        blocking.warm_up()
        model = AsyncClassifier(blocking)
        yield Caller(lambda job: loop.run(do(job)))


@contextmanager
def scikit_learn(server: Server) -> Iterator[Caller]:
    from streamnb.adapters.sklearn import StreamNB  # It needs an extra.

    def do(job: Job) -> int:
        if job.teaches:
            model.partial_fit(job.contents, job.labels)
            return 0
        return int(model.predict_proba(job.contents).any(axis=1).sum())

    model = StreamNB(model=server.config.model, redis_url=server.url)
    # It predicts only once it has been fitted itself.
    with model.partial_fit([b"Subject: a\n\na"], ["ham"], ["ham", "spam"]).classifier_ as inner:
        inner.unlearn(b"Subject: a\n\na")
        inner.warm_up()
        yield Caller(do)


@contextmanager
def river(server: Server) -> Iterator[Caller]:
    from streamnb.adapters.river import StreamNB  # It needs an extra.

    def do(job: Job) -> int:
        if job.teaches:
            for content, label in zip(job.contents, job.labels, strict=True):
                model.learn_one(content, label)
            return 0
        return sum(bool(model.predict_proba_one(content)) for content in job.contents)

    model = StreamNB(model=server.config.model, redis_url=server.url)
    with model.classifier:
        model.classifier.warm_up()
        yield Caller(do)


@contextmanager
def command_line(server: Server) -> Iterator[Caller]:
    def do(job: Job) -> int:
        verb = ["classify", "--explain"] if job.explain else [job.verb]
        output = run_verb(server, len(job.documents), *verb, *job.flags, job.path)
        return output.count(b"\tsure\t") + output.count(b"\tunsure\t")

    yield Caller(do)


@contextmanager
def pipe(server: Server, to_spamd: bool = False) -> Iterator[Caller]:
    def do(job: Job, *flags: str) -> int:
        run = partial(run_verb, server, len(job.documents), "filter", *flags, *job.flags)
        return _marked([run(stdin=mail) for mail in job.contents])

    if to_spamd:
        with serving(server) as (pid, sockets):
            yield Caller(lambda job: do(job, f"--spamd={sockets['spamd']}"), pid)
    else:
        yield Caller(do)


@contextmanager
def queues(server: Server) -> Iterator[Caller]:
    def do(job: Job) -> int:
        if job.teaches:
            client.teach(job.lessons)
            # Lessons get no reply. Asking often would add to the CPU time of a load.
            pause = 0.0002 if len(job.documents) == 1 else 0.05
            wait_until("the worker", lambda: not server.unfinished(), pause)
            return 0
        return _judged(client.wait_many(client.send_many(job.documents, explain=job.explain), 300))

    client = server.client
    with server.running("work") as worker:
        yield Caller(do, worker.pid)


@contextmanager
def spamd(server: Server) -> Iterator[Caller]:
    def ask(job: Job, mail: bytes, label: str) -> bytes:
        headers = [f"User: {job.user}"] if job.user else []
        if job.teaches:
            headers += [f"Message-class: {label}"]
            headers += ["Set: local" if job.verb == "learn" else "Remove: local"]
        request = clients.spamd_request("TELL" if job.teaches else "REPORT", mail, *headers)
        return clients.exchange(sockets["spamd"], request)

    def do(job: Job) -> int:
        return _marked(list(map(partial(ask, job), job.contents, job.labels, strict=True)))

    with serving(server) as (pid, sockets):
        yield Caller(do, pid, is_product=False)


@contextmanager
def milter(server: Server) -> Iterator[Caller]:
    def do(job: Job) -> int:
        requests = (clients.milter_request(mail, job.user or "a@b.org") for mail in job.contents)
        replies = (clients.milter_exchange(sockets["milter"], each) for each in requests)
        return _marked([b"".join(data for _, data in reply) for reply in replies])

    with serving(server, "milter") as (pid, sockets):
        yield Caller(do, pid, is_product=False)


@contextmanager
def http(server: Server) -> Iterator[Caller]:
    def do(job: Job) -> int:
        judged = 0
        for at in range(0, len(job.documents), _HTTP_BATCH):
            body = json.dumps(list(map(as_json, job.documents[at : at + _HTTP_BATCH]))).encode()
            request = clients.http_request(f"/v1/{job.verb}", body, "application/json")
            judged += clients.exchange(sockets["http"], request).count(b'sure","probabilities"')
        return judged

    with serving(server, "http") as (pid, sockets):
        yield Caller(do, pid, is_product=False)


def run_verb(server: Server, documents: int, *arguments: str | Path, stdin: bytes = b"") -> bytes:
    """One document gets a new process, as it does from a user. A load is spared the start-up."""
    if documents == 1:
        return output_of(*server.command, *arguments, stdin=stdin, success=_FINE)
    return run_here(server.flag, *arguments, stdin=stdin, success=_FINE)


def as_json(document: Document) -> dict[str, object]:
    if isinstance(document.content, bytes):
        mail = b64encode(document.content).decode()
        return {"mail_base64": mail, "labels": document.labels, "user": document.user}
    return {"text": document.content, "labels": document.labels, "id": document.id}


def _method(model: object, job: Job, suffix: str = "") -> Callable[[Any], Any]:
    if job.teaches:
        return partial(getattr(model, job.verb + suffix))
    return partial(getattr(model, "classify" + suffix), explain=job.explain)


def _judged(answers: Sequence[object]) -> int:
    return sum(isinstance(each, Verdict) and each.outcome != "untrained" for each in answers)


def _marked(replies: Sequence[bytes]) -> int:
    return sum(any(mark in reply for mark in _OUR_MARKS) for reply in replies)
