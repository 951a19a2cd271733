from tests.bench import WORKER_EPOCH


def let_in(bench, seqs, worker=1, **fields):
    """With the window wide open, each segment that is let in departs at once."""
    return [seq for seq in seqs if bench.worker(worker).push(seq=seq, **fields).segments]


def test_a_segment_is_let_in_once(live):
    bench = live()
    assert let_in(bench, [1, 1, 2, 1, 2, 3]) == [1, 2, 3]
    assert bench.news() == {"received": 6, "appended": 3, "departed": 3, "dropped_duplicate": 3}


def test_a_late_segment_is_let_in_until_it_is_64_behind(live):
    assert let_in(live(), [100, 98, 37, 36, 98, 37, 99]) == [100, 98, 37, 99]


def test_the_window_remembers_as_it_slides(live):
    assert let_in(live(), [1, 64, 1, 2, 65, 1, 2, 3]) == [1, 64, 2, 65, 3]


def test_a_long_jump_leaves_no_stale_marks(live):
    seqs = [1, 2, 66, 65, 66 + 256, 65 + 256, 2**31, 2**31 - 1]
    assert let_in(live(), seqs) == seqs


def test_sequence_numbers_wrap(live):
    last = 2**32 - 1
    seqs = [last - 1, 1, 0, last, last - 1, 0, 2**31 + 1, 2]
    assert let_in(live(), seqs) == [last - 1, 1, 0, last, 2]


def test_a_newer_epoch_starts_afresh_and_shuts_the_older_out(live):
    bench = live()
    assert let_in(bench, [500]) == [500]
    assert let_in(bench, [1, 1, 2], epoch=WORKER_EPOCH + 1) == [1, 2]
    assert let_in(bench, [3, 501]) == []
    assert let_in(bench, [3], epoch=WORKER_EPOCH + 1) == [3]


def test_epochs_wrap(live):
    bench = live()
    assert let_in(bench, [1], epoch=2**32 - 1) == [1]
    assert let_in(bench, [1], epoch=1) == [1]
    assert let_in(bench, [2], epoch=2**32 - 1) == []


def test_each_sender_of_each_job_has_its_own_window(live):
    on_root = {"clusters": [{"switch": "s1"}]}
    bench = live(jobs=[on_root, on_root], topology={"switches": [{"name": "s2"}]})
    for job in (1, 2):
        for sender in (bench.worker(1, job), bench.worker(2, job), bench.child("s2")):
            assert sender.push(job=job, seq=1).segments


def test_a_malformed_segment_does_not_use_up_its_number(live):
    bench = live()
    assert let_in(bench, [1, 1000], shard=99) == []
    assert let_in(bench, [1]) == [1]
