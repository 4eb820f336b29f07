def inputs_of(t, c):
    return t.inputs


def answers_of(n, t, c):
    return []
