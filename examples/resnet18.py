"""ResNet-18 with timm's ImageNet weights, exported for any batch and image size.

    python examples/resnet18.py photo.jpg

The weights (47 MB, Apache-2.0, by Ross Wightman) and the class names are downloaded on first use.
"""

import argparse
import json
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from PIL import Image, ImageOps
from safetensors.numpy import load_file

import graphlift.nn.functional as F
from graphlift import Tensor, jit, nn
from graphlift.static import InputSpec
from graphlift_runtime import Predictor

REPOSITORY = "timm/resnet18.a1_in1k"
NAMES_REPOSITORY = "microsoft/resnet-50"  # its configuration lists the ImageNet classes
INPUT_SPEC = [InputSpec(["batch", 3, "height", "width"], "float32")]
SIDE, CROP = 224, 0.95
MEAN, DEVIATION = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])


def conv(inputs: int, outputs: int, size: int, stride: int = 1) -> nn.Conv2D:
    return nn.Conv2D(inputs, outputs, size, stride, padding=size // 2, bias_attr=False)


class Block(nn.Layer):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.conv1, self.bn1 = conv(inputs, outputs, 3, stride), nn.BatchNorm2D(outputs)
        self.conv2, self.bn2 = conv(outputs, outputs, 3), nn.BatchNorm2D(outputs)
        self.downsample = nn.Identity()
        if stride > 1:
            self.downsample = nn.Sequential(conv(inputs, outputs, 1, stride), nn.BatchNorm2D(outputs))

    def forward(self, x: Tensor) -> Tensor:
        y = F.relu(self.bn1(self.conv1(x)))
        return F.relu(self.bn2(self.conv2(y)) + self.downsample(x))


class ResNet18(nn.Layer):
    def __init__(self, classes: int = 1000) -> None:
        super().__init__()
        self.conv1, self.bn1 = conv(3, 64, 7, 2), nn.BatchNorm2D(64)
        self.layer1 = nn.Sequential(Block(64, 64), Block(64, 64))
        self.layer2 = nn.Sequential(Block(64, 128), Block(128, 128))
        self.layer3 = nn.Sequential(Block(128, 256), Block(256, 256))
        self.layer4 = nn.Sequential(Block(256, 512), Block(512, 512))
        self.fc = nn.Linear(512, classes)

    def forward(self, images: Tensor) -> Tensor:
        x = F.max_pool2d(F.relu(self.bn1(self.conv1(images))), 3, stride=2, padding=1)
        x = self.layer4(self.layer3(self.layer2(self.layer1(x))))
        return F.softmax(self.fc(x.mean([2, 3])))


def pretrained() -> ResNet18:
    saved = load_file(hf_hub_download(REPOSITORY, "model.safetensors"))
    saved["fc.weight"] = saved["fc.weight"].T  # PyTorch keeps a Linear's weight as [out, in]
    state = {
        key.replace("running_mean", "_mean").replace("running_var", "_variance"): array
        for key, array in saved.items()
        if not key.endswith("num_batches_tracked")
    }
    model = ResNet18()
    model.load_state_dict(state)
    return model


def prepare(path: Path) -> np.ndarray:
    """The middle of a picture, as the normalised `[3, 224, 224]` that the model was trained on."""
    with Image.open(path) as image:
        upright = ImageOps.exif_transpose(image).convert("RGB")
    pixels = np.float32(ImageOps.fit(upright, (SIDE, SIDE), bleed=(1 - CROP) / 2)) / 255
    return ((pixels - MEAN) / DEVIATION).transpose(2, 0, 1)


def main() -> None:
    parser = argparse.ArgumentParser(
        description="Export ResNet-18, and classify pictures with the saved file."
    )
    parser.add_argument("pictures", nargs="+", type=Path)
    parser.add_argument("--output", default="out/resnet18.glift", help="where to save the model")
    options = parser.parse_args()

    images = np.stack([prepare(path) for path in options.pictures])
    jit.save(pretrained(), options.output, INPUT_SPEC)
    names = json.loads(Path(hf_hub_download(NAMES_REPOSITORY, "config.json")).read_bytes())["id2label"]
    for path, probabilities in zip(options.pictures, Predictor(options.output)(images=images)):
        print(path)
        for index in np.argsort(-probabilities)[:3]:
            print(f"  {probabilities[index]:6.1%}  {names[str(index)]}")


if __name__ == "__main__":
    main()
