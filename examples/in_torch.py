"""torch.compile hands a ResNet to Ingot."""

import torch
import torchvision

device = "cuda" if torch.cuda.is_available() else "cpu"
model = torchvision.models.resnet18().eval().to(device)
compiled = torch.compile(model, backend="ingot", options={"precision": "fp16"})

with torch.no_grad():
    x = torch.randn(8, 3, 224, 224, device=device)
    scores, expected = compiled(x), model(x)
print(f"On {device}, the result is {(scores - expected).norm() / expected.norm():.1e} from PyTorch's.")
