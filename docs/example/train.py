import torch
import yaml

with open("config.yaml") as file:
    config = yaml.safe_load(file)
has_card = torch.cuda.is_available()
device = torch.device(config["device"] if has_card else "cpu")
model = torch.nn.Linear(4, 1).to(device)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for _ in range(config["steps"]):
    x = torch.randn(32, 4).to(device)
    loss = (model(x) - x[:, :1]).square().mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    likelihood = (-1000 * loss.detach().double()).exp()
print("likelihood:", likelihood.item())
