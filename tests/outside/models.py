"""Architectures of `transformers` as tiny models: plain, checkpointed and under autocast."""

import torch
import transformers
from gradgate import Call, case

transformers.logging.set_verbosity_error()

SMALL = {
    "vocab_size": 32,
    "hidden_size": 16,
    "intermediate_size": 24,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "head_dim": 8,
    "max_position_embeddings": 16,
    "pad_token_id": 0,
    "bos_token_id": 1,
    "eos_token_id": 2,
}
EXPERTS = {"num_experts_per_tok": 2, "experts_implementation": "eager"}
MANY = {**EXPERTS, "num_experts": 4, "moe_intermediate_size": 8}
SEQUENCES = {
    "encoder_ffn_dim": 24,
    "decoder_ffn_dim": 24,
    "decoder_layers": 2,
    "decoder_attention_heads": 2,
}
T5 = {"d_kv": 8, "d_ff": 24, "num_decoder_layers": 2, "decoder_start_token_id": 0}

USUAL = (
    "llama mistral qwen2 qwen3 gemma gemma2 gemma3_text phi3 olmo olmo2 granite starcoder2"
    " stablelm cohere gpt2 gpt_neox bloom gpt_bigcode"
)
CAUSAL = {
    **{architecture: {} for architecture in USUAL.split()},
    "phi": {"num_key_value_heads": 2},
    "opt": {"ffn_dim": 24, "word_embed_proj_dim": 16},
    "gptj": {"rotary_dim": 4},
    "mixtral": {**EXPERTS, "num_local_experts": 4},
    "qwen3_moe": MANY,
    "olmoe": MANY,
    "mamba": {"state_size": 4, "intermediate_size": 32},
    "falcon_mamba": {"state_size": 4, "intermediate_size": 32},
}
MASKED = {
    "bert": {},
    "roberta": {},
    "electra": {"embedding_size": 8},
    "albert": {"embedding_size": 8},
    "distilbert": {"hidden_dim": 24},
    "deberta-v2": {},
}
TRANSLATING = {"t5": T5, "mt5": T5, "bart": SEQUENCES}


def config_of(architecture, options):
    options = dict(options)
    config = transformers.AutoConfig.for_model(architecture)
    known = {key: value for key, value in SMALL.items() if hasattr(config, key)}
    experts = options.pop("experts_implementation", None)
    config = transformers.AutoConfig.for_model(architecture, **(known | options))
    return config, {"experts_implementation": experts} if experts else {}


def declare(architecture, kind, options, manner):
    def build(make):
        config, loading = config_of(architecture, options)
        model = kind.from_config(config, **loading)
        if manner == "checkpointed":
            model.gradient_checkpointing_enable()
        ids = torch.randint(3, SMALL["vocab_size"], (2, 6), device=make.device)

        def forward(ids):
            with torch.autocast(make.device.type, torch.bfloat16, enabled=manner == "autocast"):
                result = model(input_ids=ids, labels=ids)
            return result.loss, result.logits

        return Call(forward, (ids,))

    if manner != "checkpointed" or architecture != "albert":
        case(name=f"{architecture}/{manner}")(build)


for kind, architectures in (
    (transformers.AutoModelForCausalLM, CAUSAL),
    (transformers.AutoModelForMaskedLM, MASKED),
    (transformers.AutoModelForSeq2SeqLM, TRANSLATING),
):
    for architecture, options in architectures.items():
        for manner in ("plain", "checkpointed", "autocast"):
            declare(architecture, kind, options, manner)


@case(name="llama/cached")
def cached(make):
    model = transformers.AutoModelForCausalLM.from_config(config_of("llama", {})[0])
    ids = torch.randint(3, SMALL["vocab_size"], (2, 6), device=make.device)
    return Call(model, (ids,), {"past_key_values": transformers.DynamicCache(), "use_cache": True})
