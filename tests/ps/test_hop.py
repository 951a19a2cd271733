from collections import namedtuple

from olaf_ps.hop import Hop

Message = namedtuple("Message", "epoch seq")


def taken(hop, epoch, seqs, now_us=0):
    return [s for s in seqs if hop.follow(Message(epoch, s), now_us) and hop.window.accept(s)]


def test_a_gap_in_the_numbers_is_believed_on_the_third_and_old_ones_never_again():
    hop = Hop(quiet_us=1000)
    assert taken(hop, 7, [1, 2, 900, 900, 900, 3, 500, 501, 502, 503]) == [1, 2, 3, 502, 503]
    assert taken(hop, 7, [1, 2, 3, 4, 500, 501, 502, 504]) == [504]


def test_a_damaged_first_number_is_left_behind():
    assert taken(Hop(quiet_us=1000), 7, [2**20 + 1, 2, 3, 4, 5]) == [2**20 + 1, 4, 5]


def test_an_earlier_epoch_is_followed_only_after_a_silence_and_with_its_own_window():
    hop = Hop(quiet_us=1000)
    assert taken(hop, 7, [1, 2]) == [1, 2]
    assert taken(hop, 8, [1, 1, 1, 2, 3, 4]) == [3, 4]
    assert taken(hop, 7, [3, 4, 5], now_us=1000) == []
    assert taken(hop, 7, [1, 2, 6], now_us=1001) == [6]
