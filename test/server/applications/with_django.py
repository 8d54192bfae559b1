"""A Django model with pgvector's own field and index. Only the method's name is changed."""

import django
from django.conf import settings
from django.db import connection, models, transaction
from pgvector.django import CosineDistance, HnswIndex, VectorField

settings.configure(
    DATABASES={"default": {"ENGINE": "django.db.backends.postgresql", "NAME": "app"}}
)
django.setup()


class PatternsIndex(HnswIndex):
    suffix = "patterns"


class Item(models.Model):
    shop = models.TextField()
    embedding = VectorField(dimensions=3, null=True)

    class Meta:
        app_label = "shop"
        indexes = (
            PatternsIndex(
                name="items_index",
                fields=["embedding"],
                m=16,
                ef_construction=64,
                opclasses=["vector_cosine_ops"],
            ),
        )


with connection.schema_editor() as editor:
    editor.create_model(Item)
Item.objects.bulk_create(
    Item(id=i, shop=f"s{i % 4}", embedding=[1, i % 97, i // 97] if i % 900 else None)
    for i in range(1, 20000)
)
connection.cursor().execute("ANALYZE")
distance = CosineDistance("embedding", [9, 2, 3])
items = Item.objects.annotate(distance=distance, similarity=1 - distance)
for query in (
    items.order_by("distance", "id")[:5],
    items.filter(shop="s1").order_by("distance", "id")[:5],
    items.filter(distance__lt=0.2),
    items.filter(similarity__gt=0.8).order_by("-similarity", "id")[:50],
):
    assert "Rows From: index\n" in query.explain(analyze=True), query.query
    found = [item.id for item in query]
    with transaction.atomic():
        connection.cursor().execute("SET LOCAL enable_indexscan = off")
        expected = [item.id for item in query.all()]
    assert found and (found == expected if query.ordered else set(found) == set(expected))
