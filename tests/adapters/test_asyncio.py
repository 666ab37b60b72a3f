import asyncio

import pytest

from streamnb import AsyncClassifier, AsyncClient
from streamnb.worker.loop import Worker
from tests.models import topical_texts

TEXTS, LABELS = zip(*topical_texts(100), strict=True)


def test_concurrent_tasks_learn_and_get_the_workers_verdicts(config):
    async def main():
        async with (
            await AsyncClassifier.open(config=config, preset="text") as classifier,
            await AsyncClient.open(config=config) as client,
        ):
            await asyncio.gather(*map(classifier.learn, TEXTS, LABELS, strict=True))
            assert (await classifier.stats()).documents == 100
            ticket = await client.send(TEXTS[0])
            # The wait must leave the loop free to start the worker.
            queued, _ = await asyncio.gather(
                client.wait(ticket), asyncio.to_thread(Worker(config, True).run)
            )
            assert queued.probabilities == (await classifier.classify(TEXTS[0])).probabilities

    asyncio.run(main())


@pytest.mark.parametrize("kind", [AsyncClassifier, AsyncClient])
def test_passing_a_name_to_the_class_points_to_open(kind):
    with pytest.raises(TypeError, match=f"await {kind.__name__}.open"):
        kind("reviews")
