import torch

from shallowstream_ros.store.codecs import decode_embedding, decode_keys, encode_embedding, encode_keys


def test_keys_keep_their_length_and_nearly_their_direction():
    keys = (
        torch.randn(64, 512, generator=torch.Generator().manual_seed(0)) * torch.linspace(0.1, 1, 64)[:, None]
    )
    stored = encode_keys(keys)
    read = decode_keys([stored], 512).unpack()[0]
    assert len(stored) == 64 * (4 + 256)
    torch.testing.assert_close(read.norm(dim=1), keys.norm(dim=1))
    assert torch.cosine_similarity(read, keys).min() > 0.99


def test_the_stored_layout_and_padding():
    codes = decode_keys([b"\0\0\0\x40" + bytes([0x21, 0xF0]), bytes(6)], 4)
    assert codes.nibbles().tolist() == [[1, 0, 2, 15], [0, 0, 0, 0]]
    assert codes.unpack().tolist() == [[[-13, -15, -11, 15]], [[0, 0, 0, 0]]]


def test_embeddings_come_back_within_half_a_step():
    tokens = torch.randn(2, 9, 48)
    error = (decode_embedding(encode_embedding(tokens), 9, 48) - tokens).abs()
    assert (error <= tokens.abs().amax(-1, keepdim=True) / 253).all()
