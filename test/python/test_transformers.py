"""Hugging Face models give what they give with eager attention."""

import runpy
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
import transformers
from transformers import AutoModel, AutoModelForCausalLM, AutoModelForSeq2SeqLM, masking_utils

import attn_mlir.transformers  # noqa: F401
from attn_mlir import _ir, _kernels

EXAMPLES = Path(__file__).parents[2] / "python" / "examples"

assert_close = partial(torch.testing.assert_close, atol=2e-5, rtol=1e-4)

SIZES = {
    "vocab_size": 50,
    "hidden_size": 64,
    "intermediate_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "initializer_range": 0.2,  # Large enough for attention to matter.
}
GROUPED = SIZES | {"num_key_value_heads": 2, "head_dim": 16}
DECODERS = {
    "llama": partial(transformers.LlamaConfig, **GROUPED),
    "window": partial(transformers.MistralConfig, **GROUPED, sliding_window=5),
    "gpt2": partial(
        transformers.GPT2Config, **SIZES, n_inner=32, bos_token_id=None, eos_token_id=None
    ),
}
decoders = pytest.mark.parametrize("config", DECODERS.values(), ids=DECODERS)


def make_pair(config, kind=AutoModelForCausalLM):
    """One model twice: with our attention, and with eager attention."""
    ours, eager = (
        kind.from_config(config(), attn_implementation=name).eval()
        for name in ("attn_mlir", "eager")
    )
    eager.load_state_dict(ours.state_dict())
    return ours, eager


def test_the_layers_share_one_plan(monkeypatch):
    variants, get_program = [], _kernels.get_program
    monkeypatch.setattr(
        _kernels, "get_program", lambda v, device: variants.append(v) or get_program(v, device)
    )
    ours, _ = make_pair(DECODERS["llama"])
    ours(**collate(DOCUMENTS)).loss.backward()
    first, *rest = variants
    assert isinstance(first, _ir.PlanVariant)
    assert all(isinstance(variant, _ir.Variant) and variant.planned for variant in rest)
    assert {bool(variant.gradients) for variant in rest} == {False, True}


def draw_tokens(*shape):
    return torch.randint(3, 50, shape)


def gradients(model, loss):
    return dict(
        zip(
            dict(model.named_parameters()),
            torch.autograd.grad(loss, model.parameters()),
            strict=True,
        )
    )


def each_alone(model, documents):
    return torch.cat([model(torch.tensor([d])).logits for d in documents], dim=1)


def collate(documents, **options):
    return transformers.DataCollatorWithFlattening(**options)([{"input_ids": d} for d in documents])


DOCUMENTS = [list(range(3, 23)), [7], list(range(49, 36, -1))]
PACKINGS = {
    "positions": lambda: collate(DOCUMENTS),
    "positions, no cache": lambda: collate(DOCUMENTS) | {"use_cache": False},
    "beside a mask of ones": lambda: collate(DOCUMENTS) | {"attention_mask": torch.ones(1, 34)},
    "offsets": lambda: collate(DOCUMENTS, return_flash_attn_kwargs=True),
    "indices": lambda: collate(DOCUMENTS, return_seq_idx=True),
}


@decoders
@pytest.mark.parametrize("packing", PACKINGS.values(), ids=PACKINGS)
def test_packed_documents(config, packing):
    ours, eager = make_pair(config)
    logits, expected = ours(**packing()).logits, each_alone(eager, DOCUMENTS)
    assert_close(logits, expected)
    assert_close(
        gradients(ours, logits.square().mean()), gradients(eager, expected.square().mean())
    )


@pytest.mark.parametrize("packing", ["positions", "beside a mask of ones"])
def test_layers_that_do_not_pass_positions_on(packing):
    ours, eager = make_pair(partial(transformers.PersimmonConfig, **SIZES))
    assert_close(ours(**PACKINGS[packing]()).logits, each_alone(eager, DOCUMENTS))


@pytest.mark.parametrize("config", [transformers.BloomConfig, transformers.MptConfig])
def test_a_model_with_attention_of_its_own_is_refused(config):
    model = AutoModelForCausalLM.from_config(config(**SIZES), attn_implementation="attn_mlir")
    with pytest.raises((TypeError, AttributeError), match="computes with its attention mask"):
        model(draw_tokens(1, 6))


@decoders
def test_padding(config):
    ours, eager = make_pair(config)
    mask = torch.tensor([[0] * 4 + [1] * 9, [1] * 10 + [0] * 3, [1] * 4 + [0] * 2 + [1] * 7])
    inputs = {"input_ids": draw_tokens(3, 13), "attention_mask": mask}
    # This is how `generate` numbers the tokens; the padding's positions do not start documents.
    for extra in ({}, {"position_ids": (mask.cumsum(1) - 1).masked_fill(mask == 0, 0)}):
        logits, expected = (model(**inputs, **extra).logits for model in (ours, eager))
        assert_close(logits[mask == 1], expected[mask == 1])


def test_packed_and_padded():
    ours, eager = make_pair(DECODERS["llama"])
    row = {name: torch.nn.functional.pad(t, (2, 3)) for name, t in collate(DOCUMENTS).items()}
    mask = torch.tensor([[0] * 2 + [1] * 34 + [0] * 3])
    assert_close(ours(**row, attention_mask=mask).logits[:, 2:-3], each_alone(eager, DOCUMENTS))


def generate(model, **inputs):
    options = {"do_sample": False, "output_logits": True, "return_dict_in_generate": True}
    return model.generate(**inputs, **options, min_new_tokens=6, max_new_tokens=6, pad_token_id=0)


@decoders
@pytest.mark.parametrize("cache", ["dynamic", "static"])
def test_generate(config, cache):
    mask = torch.tensor([[0] * 5 + [1] * 3, [1] * 8])
    inputs = {"input_ids": draw_tokens(2, 8), "attention_mask": mask, "cache_implementation": cache}
    ours, eager = (generate(model, **inputs) for model in make_pair(config))
    assert_close(ours.logits, eager.logits)


@decoders
def test_several_tokens_after_a_cache(config):
    ours, eager = make_pair(config)
    tokens = draw_tokens(2, 15)
    cache = transformers.DynamicCache(config=ours.config)
    ours(tokens[:, :9], past_key_values=cache, use_cache=True)
    logits = ours(tokens[:, 9:], past_key_values=cache, use_cache=True).logits
    assert_close(logits, eager(tokens).logits[:, 9:])


SPECIAL_TOKENS = {f"{name}_token_id": 0 for name in ("pad", "bos", "eos", "cls", "sep")}
ENCODERS = {
    "bert": partial(transformers.BertConfig, **SIZES),
    "window": partial(transformers.ModernBertConfig, **SIZES, **SPECIAL_TOKENS, local_attention=6),
}


@pytest.mark.parametrize("config", ENCODERS.values(), ids=ENCODERS)
def test_encoders(config):
    mask = torch.tensor([[1] * 20, [1] * 12 + [0] * 8])
    tokens = draw_tokens(2, 20)
    ours, eager = (m(tokens, mask).last_hidden_state for m in make_pair(config, AutoModel))
    assert_close(ours[mask == 1], eager[mask == 1])


PACKED_ENCODERS = ENCODERS | {
    "distilbert": partial(transformers.DistilBertConfig, **SIZES, hidden_dim=32),
    "clip": partial(transformers.CLIPTextConfig, **SIZES, **SPECIAL_TOKENS),
}


@pytest.mark.parametrize("config", PACKED_ENCODERS.values(), ids=PACKED_ENCODERS)
@pytest.mark.parametrize("packing", ["positions", "beside a mask of ones"])
def test_packed_documents_in_encoders(config, packing):
    ours, eager = make_pair(config, AutoModel)
    row = PACKINGS[packing]()
    del row["labels"]
    expected = [eager(torch.tensor([document])).last_hidden_state for document in DOCUMENTS]
    assert_close(ours(**row).last_hidden_state, torch.cat(expected, dim=1))


@pytest.mark.parametrize("config", [ENCODERS["bert"], DECODERS["gpt2"]], ids=["bert", "gpt2"])
@pytest.mark.parametrize("keys", [33, 34])
def test_packed_queries_see_all_of_another_sequence(config, keys):
    """Even if it happens to be as long as they are."""
    ours, eager = make_pair(partial(config, is_decoder=True, add_cross_attention=True))
    other = {"encoder_hidden_states": torch.randn(1, keys, 64)}
    expected = each_alone(partial(eager, **other), DOCUMENTS)
    assert_close(ours(**collate(DOCUMENTS), **other).logits, expected)


def test_cross_attention_that_does_not_say_whether_it_is_causal():
    config = partial(
        transformers.MllamaTextConfig, **GROUPED, **SPECIAL_TOKENS, cross_attention_layers=[1]
    )
    kind = SimpleNamespace(from_config=transformers.MllamaTextModel._from_config)
    models = make_pair(config, kind)
    for model in models:
        torch.nn.init.ones_(model.layers[1].cross_attn_attn_gate)
    inputs = {"input_ids": draw_tokens(1, 9), "cross_attention_states": torch.randn(1, 20, 64)}
    assert_close(*(model(**inputs).last_hidden_state for model in models))


def test_a_mask_of_keys_serves_other_queries():
    config = make_pair(ENCODERS["bert"], AutoModel)[0].config
    is_real = torch.arange(9)[None] < 6
    mask = masking_utils.create_bidirectional_mask(config, torch.zeros(1, 9, 64), is_real)
    attend = transformers.AttentionInterface()["attn_mlir"]
    k, v = torch.randn(2, 1, 4, 9, 16)
    for q in (torch.randn(1, 4, length, 16) for length in (9, 20)):
        expected = torch.nn.functional.scaled_dot_product_attention(q, k, v, is_real)
        assert_close(attend(torch.nn.Module(), q, k, v, mask)[0], expected.transpose(1, 2))


def test_an_encoders_layer_without_a_mask_is_never_causal():
    layer = SimpleNamespace(is_causal=True, is_decoder=False)
    q, k, v = torch.randn(3, 1, 4, 9, 16)
    out, _ = transformers.AttentionInterface()["attn_mlir"](layer, q, k, v, None)
    assert_close(out, torch.nn.functional.scaled_dot_product_attention(q, k, v).transpose(1, 2))


def test_cross_attention():
    layers = {f"{side}_layers": 1 for side in ("encoder", "decoder")}
    heads = {f"{side}_attention_heads": 4 for side in ("encoder", "decoder")}
    config = partial(
        transformers.BartConfig, vocab_size=50, d_model=64, init_std=0.2, **layers, **heads
    )
    mask = torch.tensor([[1] * 9, [1] * 4 + [0] * 5])
    inputs = {"input_ids": draw_tokens(2, 9), "attention_mask": mask}
    ours, eager = (generate(model, **inputs) for model in make_pair(config, AutoModelForSeq2SeqLM))
    assert_close(ours.logits, eager.logits)


@pytest.mark.skipif(
    torch.__version__ < "2.16", reason="older releases cannot trace a closure's cells"
)
def test_a_model_compiles_as_one_graph():
    ours, _ = make_pair(DECODERS["window"])
    row = collate(DOCUMENTS) | {"use_cache": False}
    compiled = torch.compile(ours, backend="eager", fullgraph=True)
    assert_close(compiled(**row).logits, ours(**row).logits)


def test_bf16_on_the_device(device):
    """We are as close to the f32 model as eager attention is."""
    ours, eager = (model.to(device) for model in make_pair(DECODERS["llama"]))
    row = {name: t.to(device) for name, t in collate(DOCUMENTS).items()} | {"use_cache": False}
    exact = eager(**row).logits
    with torch.autocast(device.type, torch.bfloat16):
        error, usual = ((model(**row).logits - exact).norm() for model in (ours, eager))
    assert error < 2 * usual


@pytest.mark.parametrize(
    ("config", "inputs", "message"),
    [
        (DECODERS["llama"], {"output_attentions": True}, "output_attentions"),
        (DECODERS["llama"], {"attention_mask": torch.zeros(1, 1, 6, 6)}, "dense attention_mask"),
    ],
)
def test_what_we_lack_is_refused(config, inputs, message):
    model = AutoModelForCausalLM.from_config(config(), attn_implementation="attn_mlir")
    with pytest.raises(ValueError, match=message):
        model.train()(draw_tokens(1, 6), **inputs)


FEATURED = {
    "softcap": partial(
        transformers.Gemma2Config, **GROUPED, attn_logit_softcapping=0.5, sliding_window=5
    ),
    "sinks": partial(
        transformers.GptOssConfig, **GROUPED, num_local_experts=4, sliding_window=5, pad_token_id=0
    ),
    "bias": partial(
        transformers.T5Config,
        vocab_size=50,
        d_model=64,
        d_kv=16,
        d_ff=32,
        num_layers=2,
        num_heads=4,
    ),
}


@pytest.mark.parametrize("feature", FEATURED)
def test_models_that_change_their_scores(feature):
    is_t5 = feature == "bias"
    ours, eager = make_pair(
        FEATURED[feature], AutoModelForSeq2SeqLM if is_t5 else AutoModelForCausalLM
    )
    is_real = torch.arange(20) < torch.tensor([[20], [13]])
    inputs = {"input_ids": draw_tokens(2, 20), "attention_mask": is_real}
    if is_t5:
        inputs["decoder_input_ids"] = draw_tokens(2, 20)
    logits, expected = (model(**inputs).logits[is_real] for model in (ours, eager))
    assert_close(logits, expected)
    assert_close(
        gradients(ours, logits.square().mean()), gradients(eager, expected.square().mean())
    )


def test_an_unknown_mask_function_is_refused():
    config = make_pair(DECODERS["llama"])[0].config
    with pytest.raises(ValueError, match="mask uses or_masks"):
        masking_utils.create_causal_mask(
            config, torch.zeros(1, 6, 64), None, None, or_mask_function=lambda b, h, i, j: j == 0
        )


@pytest.fixture
def pretrained():
    name = "HuggingFaceTB/SmolLM2-135M"
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(name)
        return tokenizer, AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    except OSError as error:
        pytest.skip(f"cannot get {name}: {error}")


def test_a_pretrained_model_on_real_text(device, pretrained):
    if device.type != "cpu":
        pytest.skip("its tensors stay on the CPU")
    tokenizer, model = pretrained
    text = EXAMPLES / "documents.txt"
    documents = tokenizer(text.read_text().splitlines()[2:5]).input_ids
    row = collate(documents)
    labels = row.pop("labels")

    def results(logits):
        loss = torch.nn.functional.cross_entropy(logits[0, :-1], labels[0, 1:])
        return {"logits": logits.detach(), **gradients(model, loss)}

    model.set_attn_implementation("attn_mlir")
    ours = results(model(**row).logits)
    model.set_attn_implementation("eager")
    for name, expected in results(each_alone(model, documents)).items():
        assert (ours[name] - expected).norm() < 1e-4 * expected.norm(), name


@pytest.mark.usefixtures("pretrained")
def test_the_example_of_real_operands(device, monkeypatch, capsys, tmp_path):
    main = runpy.run_path(str(EXAMPLES / "real_inputs.py"))["main"]
    for step in ("save", "check"):
        arguments = step, str(tmp_path / "operands.pt"), "--tokens=200", f"--device={device}"
        monkeypatch.setattr("sys.argv", ["real_inputs.py", *arguments])
        assert main() == 0
    assert "all results match" in capsys.readouterr().out
