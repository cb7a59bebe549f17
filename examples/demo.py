"""Find the penguins that are most like one of them, say why, and ask which distance suits them."""

import nearkin as nk

penguins = nk.datasets.load_penguins().drop("year")
search = nk.NearestNeighbors(n_neighbors=3).fit(penguins)
distances, positions = search.kneighbors()

print("The columns were read as:", search.metric_.kinds_)
print("\nThe first penguin:", penguins[0], sep="\n")
print("\nIts three nearest:", penguins[positions[0]].with_columns(distance=distances[0]), sep="\n")
print("\nEach column's part of those distances:")
print(search.metric_.explain(penguins[[0, 0, 0]], penguins[positions[0]]))

print("\nWhich distance best tells the species?")
print(nk.compare(penguins.drop("species"), penguins["species"]))
