"""The Utterance Relational Reasoner (URR): relational attention and the R-GCN, equations 5 to 11.

Nodes are the utterances, then the options. Every edge starts at an utterance, so the edges of a batch
are one dense tensor of shape (batch, utterances, nodes, types).
"""

import warnings
from collections.abc import Callable
from itertools import pairwise

import torch
from torch import Tensor, nn

from .configuration_irrgn import IRRGNConfig

Aggregate = Callable[[Tensor, Tensor], Tensor]


def dense_aggregate(weights: Tensor, messages: Tensor) -> Tensor:
    """Sum (batch, utterances, types, width) messages into nodes, with (batch, utterances, nodes, types) weights."""
    return torch.einsum("bjir,bjrd->bid", weights, messages)


def choose_aggregate(backend: str) -> Aggregate:
    """Return the back end's function. Both give the same result, so a checkpoint never needs torch-scatter."""
    if backend == "dense":
        return dense_aggregate
    try:
        import torch_scatter  # noqa: F401
    except ImportError:
        warnings.warn("torch-scatter is not installed, so the R-GCN uses its dense back end.", stacklevel=2)
        return dense_aggregate
    return scatter_aggregate


def scatter_aggregate(weights: Tensor, messages: Tensor) -> Tensor:
    """As `dense_aggregate`, over the list of edges, with torch-scatter."""
    try:  # transformers would otherwise demand the package of everyone who loads a checkpoint
        from torch_scatter import scatter_sum
    except ImportError as error:
        raise ImportError("The scatter back end needs torch-scatter. Run `make test-scatter` to build it.") from error
    batch, _, nodes, _ = weights.shape
    item, source, target = weights.any(dim=-1).nonzero(as_tuple=True)
    along_edges = torch.einsum("er,erd->ed", weights[item, source, target], messages[item, source])
    return scatter_sum(along_edges, item * nodes + target, dim=0, dim_size=batch * nodes).unflatten(0, (batch, nodes))


def edge_mask(utterance_mask: Tensor, option_mask: Tensor) -> Tensor:
    """Return (batch, utterances, nodes): an edge leads from each utterance to every other node."""
    node_mask = torch.cat([utterance_mask, option_mask], dim=1)
    source = torch.arange(utterance_mask.shape[1], device=node_mask.device)[:, None]
    target = torch.arange(node_mask.shape[1], device=node_mask.device)
    return utterance_mask[:, :, None] & node_mask[:, None, :] & (source != target)


def centred(nodes: Tensor, mask: Tensor) -> Tensor:
    """Take their mean from each item's (batch, nodes, width) vectors, and bring the rest to unit variance.

    An encoder's vectors are mostly one common direction, in which equation 8 is cubic. Left in, it makes every
    step move all edges alike, until the softmax of equation 9 saturates and passes no gradient.
    """
    weights = (mask / mask.sum(dim=1, keepdim=True)).to(nodes.dtype)
    rest = nodes - (nodes * weights[..., None]).sum(dim=1, keepdim=True)
    return nn.functional.layer_norm(rest, nodes.shape[-1:])


class RelationalAttention(nn.Module):
    """Gives each edge s → e a distribution over the T types: t = softmax(MLP(z)), z = [(qᵢ·kᵢ / √d) vᵢ for head i]."""

    def __init__(self, config: IRRGNConfig) -> None:
        super().__init__()
        width = config.node_size
        if width % config.relation_heads:
            raise ValueError(f"A width of {width} does not divide into relation_heads={config.relation_heads}.")
        self.heads = config.relation_heads
        self.hard = config.hard_edge_types
        self.query = nn.Linear(width, width, bias=False)
        self.key = nn.Linear(width, width, bias=False)
        self.value = nn.Linear(width, width, bias=False)
        self.hidden = nn.Linear(width, config.relation_hidden_size)
        self.classifier = nn.Linear(config.relation_hidden_size, config.num_edge_types)

    def forward(self, utterances: Tensor, nodes: Tensor) -> Tensor:
        """Map (batch, utterances, width) and (batch, nodes, width) to (batch, utterances, nodes, types)."""
        query = self.query(utterances).unflatten(-1, (self.heads, -1))  # equation 5
        key = self.key(nodes).unflatten(-1, (self.heads, -1))  # equation 6
        value = self.value(nodes).unflatten(-1, (self.heads, -1))  # equation 7
        weights = torch.einsum("bshd,behd->bseh", query * nodes.shape[-1] ** -0.5, key)
        # Equation 8 and the MLP's first layer, in the order that never builds a full-width z for every edge.
        projected = torch.einsum("behd,mhd->behm", value, self.hidden.weight.unflatten(-1, (self.heads, -1)))
        hidden = torch.einsum("bseh,behm->bsem", weights, projected) + self.hidden.bias
        types = self.classifier(hidden.relu()).softmax(dim=-1)  # equation 9
        if self.hard:
            chosen = torch.zeros_like(types).scatter(-1, types.argmax(dim=-1, keepdim=True), 1.0)
            return chosen + (types - types.detach())
        return types


class RGCNLayer(nn.Module):
    """Equation 11: hᵢ' = ReLU(Σᵣ Σⱼ pⱼᵢᵣ Wᵣ hⱼ / cᵢᵣ + W₀ hᵢ), with cᵢᵣ = max(Σⱼ pⱼᵢᵣ, 1).

    For one-hot p, cᵢᵣ is the paper's count of neighbours. Dividing soft p by its plain sum would cancel it.
    """

    def __init__(self, in_width: int, out_width: int, num_types: int, backend: str = "dense") -> None:
        super().__init__()
        self.aggregate = choose_aggregate(backend)
        self.relations = nn.Linear(in_width, num_types * out_width, bias=False)
        self.self_loop = nn.Linear(in_width, out_width, bias=False)

    def forward(self, nodes: Tensor, edges: Tensor) -> Tensor:
        """Map (batch, nodes, in) and (batch, utterances, nodes, types) to (batch, nodes, out)."""
        _, sources, _, types = edges.shape
        messages = self.relations(nodes[:, :sources]).unflatten(-1, (types, -1))
        weights = edges / edges.sum(dim=1, keepdim=True).clamp(min=1)
        return (self.aggregate(weights, messages) + self.self_loop(nodes)).relu()


class UtteranceRelationalReasoner(nn.Module):
    def __init__(self, config: IRRGNConfig, out_width: int) -> None:
        super().__init__()
        widths = [config.node_size, *[config.graph_inner_size or out_width] * (config.num_graph_layers - 1), out_width]
        self.centre = config.centre_edge_inputs
        self.relational_attention = RelationalAttention(config)
        self.layers = nn.ModuleList(
            RGCNLayer(*ends, config.num_edge_types, config.graph_backend) for ends in pairwise(widths)
        )
        self.dropout = nn.Dropout(config.head_dropout)

    def forward(
        self, utterances: Tensor, options: Tensor, utterance_mask: Tensor, option_mask: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return the options after reasoning, and the edges' type probabilities (all zero where no edge is)."""
        count = utterances.shape[1]
        nodes = ends = torch.cat([utterances, options], dim=1)
        if self.centre:
            ends = torch.cat([centred(utterances, utterance_mask), centred(options, option_mask)], dim=1)
        edges = self.relational_attention(ends[:, :count], ends) * edge_mask(utterance_mask, option_mask)[..., None]
        for layer in self.layers:
            nodes = layer(self.dropout(nodes), edges)
        return nodes[:, count:], edges
