import random

import pytest

from streams.kafka.sequencing import OutputRecord, Sequencer
from streams.kafka.topics import OUTPUTS


@pytest.mark.parametrize("expired", [0, 0.2])
def test_however_the_topics_are_read_every_retained_output_comes_once_and_in_order(expired):
    for seed in range(300):
        chance, sequencer = random.Random(seed), Sequencer()
        logs = {stream: [] for stream in OUTPUTS}
        positions = dict.fromkeys(OUTPUTS, 0)
        unwritten = [seq for seq in range(1, 40) if chance.random() >= expired]
        wanted, released = list(unwritten), []
        for _ in range(500):
            if unwritten and chance.random() < 0.5:
                logs[chance.choices(OUTPUTS, (6, 3, 1))[0]].append(unwritten.pop(0))
            stream = chance.choice(OUTPUTS)
            if chance.random() < 0.6 and (offset := positions[stream]) < len(logs[stream]):
                sequencer.add(OutputRecord(logs[stream][offset], stream, offset, b""))
                positions[stream] += 1
            if sequencer.needs_ends:
                sequencer.note_ends({stream: len(log) for stream, log in logs.items()})
            sequencer.note_positions(positions)
            released += (record.seq for record in sequencer.release())
        assert released == wanted, seed
