"""Classify generated reviews as positive or negative. This is the fast version."""

import argparse
import json
from pathlib import Path

import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset
from tracing import start_profiler

WORDS, LONGEST, BATCH = 100, 96, 48
PADDING = 0


class Reviews(Dataset):
    """Each review is a list of word numbers. Positive reviews have more high numbers."""

    def __init__(self) -> None:
        count = 22 * BATCH
        lengths = (4 + torch.empty(count).exponential_(1 / 12)).clamp(max=LONGEST).int().tolist()
        self.labels = torch.randint(2, (count,)).tolist()
        self.reviews = [
            torch.randint(1, WORDS - 25, (length,)) + 25 * label
            for length, label in zip(lengths, self.labels, strict=True)
        ]
        rare_words = torch.arange(7, WORDS, 7)
        for review in self.reviews:
            review[torch.isin(review, rare_words)] = WORDS

    def __len__(self) -> int:
        return len(self.reviews)

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        return self.reviews[index], self.labels[index]


def collate(rows: list[tuple[torch.Tensor, int]]) -> tuple[torch.Tensor, list[int], torch.Tensor]:
    reviews = [review for review, _ in rows]
    words = nn.utils.rnn.pad_sequence(reviews, batch_first=True, padding_value=PADDING)
    words = nn.functional.pad(words, (0, LONGEST - words.shape[1]), value=PADDING)
    return words, [len(review) for review in reviews], torch.tensor([label for _, label in rows])


class Classifier(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Embedding(WORDS + 1, 16)
        self.mix = nn.Linear(16, 16)
        self.decide = nn.Linear(16, 2)

    def forward(self, words: torch.Tensor, lengths: list[int]) -> torch.Tensor:
        hidden = self.mix(self.embed(words)).tanh()
        mask = (words != PADDING).unsqueeze(2)
        means = (hidden * mask).sum(1) / mask.sum(1)
        return self.decide(means)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--out", type=Path, default="results.json")
args = parser.parse_args()

device = torch.device("cpu")

torch.manual_seed(0)
data = Reviews()
model = Classifier().to(device)
optimizer = torch.optim.SGD(model.parameters(), lr=0.5, momentum=0.9)
loader = DataLoader(data, batch_size=BATCH, collate_fn=collate)

history, right = [], 0
profiler = start_profiler(device.type, args.out.stem)
for words, lengths, labels in loader:
    words, labels = words.to(device), labels.to(device)
    scores = model(words, lengths)
    loss = nn.functional.cross_entropy(scores, labels)
    optimizer.zero_grad()
    loss.backward()
    gradients = [p.grad for p in model.parameters() if p.grad is not None]
    norm = torch.cat([gradient.flatten() for gradient in gradients]).norm()
    scale = (0.2 / norm).clamp(max=1)
    for gradient in gradients:
        gradient *= scale
    optimizer.step()
    history.append(loss.detach())
    right += (scores.argmax(1) == labels).sum()
    profiler.step()
profiler.stop()

losses, accuracy = torch.stack(history).tolist(), right.item() / len(data)
print(f"accuracy {accuracy:.3f}, last loss {losses[-1]:.4f}")
args.out.write_text(json.dumps({"format": 1, "accuracy": accuracy, "losses": losses}))
