"""The official SAM ViT-B checkpoint, rebuilt by renaming the keys of its copy on Hugging Face."""

import re

from huggingface_hub import hf_hub_download
from safetensors.torch import load_file

RENAMES = [
    (r"^vision_encoder\.layers", "image_encoder.blocks"),
    (r"^vision_encoder", "image_encoder"),
    (r"patch_embed\.projection", "patch_embed.proj"),
    (r"neck\.conv(\d)", lambda m: f"neck.{2 * int(m[1]) - 2}"),
    (r"neck\.layer_norm(\d)", lambda m: f"neck.{2 * int(m[1]) - 1}"),
    (r"mask_embed\.conv(\d)", lambda m: f"mask_downscaling.{3 * int(m[1]) - 3}"),
    (r"mask_embed\.layer_norm(\d)", lambda m: f"mask_downscaling.{3 * int(m[1]) - 2}"),
    (r"upscale_conv(\d)", lambda m: f"output_upscaling.{3 * int(m[1]) - 3}"),
    (r"upscale_layer_norm", "output_upscaling.1"),
    (r"layer_norm", "norm"),
    (r"\.point_embed\.", ".point_embeddings."),
    (r"^shared_image_embedding.*", "prompt_encoder.pe_layer.positional_encoding_gaussian_matrix"),
    (r"(head|mlps\.\d)\.layers\.0", r"\1.layers.1"),
    (r"proj_in", "layers.0"),
    (r"proj_out", "layers.2"),
]


def official_weights():
    weights = load_file(hf_hub_download("facebook/sam-vit-base", "model.safetensors"))
    for pattern, replacement in RENAMES:
        weights = {re.sub(pattern, replacement, key): value for key, value in weights.items()}
    return weights
