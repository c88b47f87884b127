"""Recurrent layers and transformers."""

from tests.api.layers import built, functional
from tests.api.table import Table, floats, given, ints

case = Table()
STEP, STATE = floats("n", 3), floats("n", 4)
STEPS, LENGTHS = floats(3, 4, 3), given([4, 1, 3])

case("SimpleRNNCell", built(lambda nn: nn.SimpleRNNCell(3, 4, "relu")), STEP, STATE)
case("GRUCell", built(lambda nn: nn.GRUCell(3, 4), lambda cell, x, h: [cell(x), cell(x, h)]), STEP, STATE)
case(
    "LSTMCell",
    built(lambda nn: nn.LSTMCell(3, 4), lambda cell, x, h, c: [cell(x), cell(x, (h, c))]),
    STEP,
    STATE,
    STATE,
)
case(
    "RNN",
    built(lambda nn: nn.RNN(nn.GRUCell(3, 2), is_reverse=True), lambda rnn, x, n: rnn(x, None, n)),
    STEPS,
    LENGTHS,
)
case(
    "BiRNN",
    built(lambda nn: nn.BiRNN(nn.SimpleRNNCell(3, 2), nn.SimpleRNNCell(3, 2), True)),
    floats(2, "n", 3),
)
case(
    "SimpleRNN",
    built(lambda nn: nn.SimpleRNN(3, 2, 2, time_major=True)),
    floats(3, "n", 3),
    floats(2, "n", 2),
)
case(
    "GRU",
    built(lambda nn: nn.GRU(3, 2, direction="bidirect"), lambda rnn, x, n: rnn(x, sequence_length=n)),
    STEPS,
    LENGTHS,
)
case(
    "LSTM",
    built(lambda nn: nn.LSTM(3, 2, 2, "bidirectional"), lambda rnn, x, h, c, n: rnn(x, (h, c), n)),
    floats(2, 2, 3),
    floats(4, 2, 2),
    floats(4, 2, 2),
    given([1, 2]),
)
case(
    "LSTM_with_projection",
    built(lambda nn: nn.LSTM(3, 4, proj_size=2), lambda rnn, x, n: rnn(x, None, n)),
    STEPS,
    LENGTHS,
)
case(
    "gather_tree",
    functional(lambda F, ids, parents: F.gather_tree(ids, parents)),
    ints(4, "b", 3, low=0, high=9),
    ints(4, "b", 3, low=0, high=3),
)

TARGET, SOURCE = floats("b", "n", 4), floats("b", "m", 4)


def with_caches(attention, x, memory):
    first = attention(x, cache=attention.gen_cache(x))
    static = attention.gen_cache(memory, memory, attention.StaticCache)
    return first, attention(x[:, :1], cache=first[-1]), attention(x, cache=static)


def stepwise(decoder, x, memory):
    out, cache = decoder(x[:, :1], memory, cache=decoder.gen_cache(memory))
    return out, decoder(x[:, 1:2], memory, cache=cache)


def causal(model, source, target):
    return model(source, target, tgt_mask=model.generate_square_subsequent_mask(target.shape[1]))


case(
    "MultiHeadAttention",
    built(
        lambda nn: nn.MultiHeadAttention(4, 2, kdim=3, vdim=3, need_weights=True),
        lambda layer, x, kv, mask: layer(x, kv, kv, mask),
    ),
    TARGET,
    floats("b", "m", 3),
    floats("b", 1, "n", "m"),
)
case("attention_caches", built(lambda nn: nn.MultiHeadAttention(4, 2), with_caches), TARGET, SOURCE)
case(
    "TransformerEncoder",
    built(
        lambda nn: nn.TransformerEncoder(
            nn.TransformerEncoderLayer(4, 2, 6, activation="gelu", normalize_before=True), 2, nn.LayerNorm(4)
        )
    ),
    floats("b", 3, 4),
    given([[True, False, True]]),
)
case(
    "TransformerDecoder",
    built(lambda nn: nn.TransformerDecoder(nn.TransformerDecoderLayer(4, 2, 6), 1), stepwise),
    TARGET,
    SOURCE,
)
case(
    "Transformer",
    built(lambda nn: nn.Transformer(4, 2, 1, 1, 6, bias_attr=[False, None]), causal),
    SOURCE,
    TARGET,
)


# Loops whose length is unknown when they are traced.

case(
    "GRU_of_any_length",
    built(lambda nn: nn.GRU(3, 2, 1, "bidirect"), lambda rnn, x, n: rnn(x, None, n)),
    floats("b", "t", 3),
    ints("b", low=1, high=4),
    converted=True,
    least=1,
)


def nesting_rnn(nn):
    class Cell(nn.RNNCellBase):
        state_shape = (3,)

        def forward(self, inputs, states, decay):
            total = states * decay + inputs["x"]
            return {"both": (total, -total)}, total

    return nn.RNN(Cell())


case(
    "RNN_with_nests",
    built(nesting_rnn, lambda rnn, x: rnn({"x": x}, decay=0.5)),
    floats("b", "t", 3),
    converted=True,
)


def beam_search(nn):
    class Search(nn.Layer):
        def __init__(self):
            super().__init__()
            self.embed, self.cell, self.score = nn.Embedding(6, 3), nn.LSTMCell(3, 4), nn.Linear(4, 6)

        def forward(self, hidden):
            decoder = nn.BeamSearchDecoder(self.cell, 0, 1, 3, self.embed, lambda out: self.score(out) * 8)
            found = nn.dynamic_decode(decoder, (hidden, hidden), 4, return_length=True)
            return found, decoder.tile_beam_merge_with_batch(hidden, 2)

    return Search()


def countdown(p, start):
    class Countdown(p.nn.decode.Decoder):
        def initialize(self, inits):
            return inits, inits, inits[:, 0] < 0

        def step(self, time, inputs, states):
            return states + time.astype("float32"), states - 1, inputs, states[:, 0] < 1

    return p.nn.dynamic_decode(Countdown(), start, None, True, True, return_length=True)


case("beam_search", built(beam_search), STATE, converted=True, smooth=False, least=1)
case("own_decoder", countdown, floats("n", 2, low=0, high=4), converted=True, smooth=False, least=1)
case(
    "ctc_of_any_length",
    functional(lambda F, *inputs: F.ctc_loss(*inputs)),
    floats("h", "b", 4),
    ints("b", 2, low=1, high=4, dtype="int32"),
    ints("b", low=4, high=7),
    ints("b", low=1, high=3),
    converted=True,
)
