from tests.support.matrix3d_speed import measure, peer_cycles, wanted_speedup


def test_every_layer_beats_the_original(shared, emulator):
    peers = peer_cycles()
    assert len(peers) >= 11
    for work, cycles in zip(peers, measure(list(peers)), strict=True):
        assert cycles * wanted_speedup(work) <= peers[work], work
