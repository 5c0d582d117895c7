from biasbreaker.models.base import EmptyAnswer, NoOptionChosen, Refusal

__all__ = ["EmptyAnswer", "NoOptionChosen", "Refusal"]
