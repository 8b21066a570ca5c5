"""A builder that another process can import quickly."""

import qmill


def take_it(nodes, graph):
    return qmill.Plan()
