import torch
import torch_npu

model = torch.nn.Linear(2, 1).to("npu")
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for step in range(3):
    model(torch.ones(1, 2).to("npu")).sum().backward()
    optimizer.step()
