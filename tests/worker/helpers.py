import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from streamnb.classifier import Classifier
from streamnb.processes import encode_orders
from streamnb.values.document import Document
from streamnb.worker.loop import Worker
from streamnb.worker.process import Orders

WORDS = {
    "ham": [f"meeting{number}" for number in range(60)],
    "spam": [f"offer{number}" for number in range(60)],
}


def mails(count, name="mail"):
    """Return small labelled mails, all different, half of them spam."""
    chance = random.Random(name)
    documents = []
    for number in range(count):
        label = ("ham", "spam")[number % 2]
        body = " ".join(chance.sample(WORDS[label], 15))
        raw = f"From: a@example.org\nSubject: {name} {number}\n\n{body}\n".encode()
        documents.append(Document(raw, origin=f"{name}{number}", labels=(label,)))
    return documents


def counters(config):
    with Classifier(config=config) as classifier:
        return classifier.stats()


def counters_of_one_process(documents):
    classifier = Classifier.scratch()
    classifier.learn_many(documents)
    return classifier.stats()


def drain(config, open_classifier=Classifier):
    Worker(config, True, open_classifier).run()


@contextmanager
def working(config, open_classifier=Classifier):
    """Run a worker on a thread for the length of the block."""
    worker = Worker(config, False, open_classifier)
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(worker.run)
        try:
            yield worker
        finally:
            worker.stop()
        running.result()


@contextmanager
def worker_process(config, *, processes=1, drain=False, fault=""):
    """Run tests/worker/program.py for at most the length of the block."""
    orders = encode_orders(Orders(config, drain)).decode()
    program = Path(__file__).with_name("program.py")
    process = subprocess.Popen(
        [sys.executable, "-P", program, orders, str(processes), fault], stderr=subprocess.PIPE
    )
    with process:
        try:
            yield process
        finally:
            process.kill()
