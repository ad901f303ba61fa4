"""A small Django application. Usage: shop.py CONNINFO STEP...

A step is `had` for a migration that ran before, `migrate` for the next one, or `work` for a round
of queries, which prints what the application sees.
"""

import sys

import django
import psycopg2.extensions
from django.conf import settings
from django.contrib.postgres.operations import AddIndexConcurrently
from django.db import IntegrityError, connection, migrations, models, transaction
from django.db.migrations.state import ProjectState
from django.db.models import Count, F, Sum

ADDRESS = psycopg2.extensions.parse_dsn(sys.argv[1])
settings.configure(
    USE_TZ=True,
    DEFAULT_AUTO_FIELD="django.db.models.AutoField",
    DATABASES={
        "default": {
            "ENGINE": "django.db.backends.postgresql",
            "NAME": ADDRESS.pop("dbname"),
            "OPTIONS": ADDRESS,
        }
    },
)
django.setup()


def history():
    key = ("id", models.AutoField(primary_key=True))
    return [
        [
            migrations.CreateModel("Customer", [key, ("name", models.CharField(max_length=20))]),
            migrations.CreateModel(
                "Order",
                [
                    key,
                    ("customer", models.ForeignKey("shop.Customer", models.CASCADE)),
                    ("total", models.IntegerField()),
                    ("code", models.CharField(max_length=9, default="1", db_index=True)),
                ],
            ),
        ],
        [
            migrations.AddField("Order", "paid", models.BooleanField(default=False)),
            migrations.AddField("Order", "extra", models.JSONField(default=dict)),
            migrations.AddField(
                "Order",
                "agent",
                models.ForeignKey("shop.Customer", models.SET_NULL, null=True, related_name="+"),
            ),
            migrations.AlterField("Order", "total", models.BigIntegerField()),
            migrations.AddConstraint(
                "Order", models.CheckConstraint(check=models.Q(total__gte=0), name="no_refund")
            ),
        ],
        [AddIndexConcurrently("Order", models.Index(fields=["total"], name="by_total"))],
        [
            migrations.RenameField("Order", "code", "number"),
            migrations.AlterField("Order", "number", models.IntegerField(default=1)),
            migrations.AlterUniqueTogether("Order", {("id", "number")}),
            migrations.AlterField("Order", "paid", models.BooleanField(null=True)),
            migrations.RemoveIndex("Order", "by_total"),
        ],
        [
            migrations.AlterUniqueTogether("Order", set()),
            migrations.RemoveField("Order", "agent"),
            migrations.AlterModelTable("Order", "purchases"),
        ],
    ]


def migrate(state, number, operations, apply):
    migration = migrations.Migration(str(number), "shop")
    migration.operations = operations
    if not apply:
        return migration.mutate_state(state)
    with connection.schema_editor(
        atomic=not isinstance(operations[0], AddIndexConcurrently)
    ) as editor:
        return migration.apply(state, editor)


def work(state):
    customers = state.apps.get_model("shop", "Customer").objects
    model = state.apps.get_model("shop", "Order")
    orders = model.objects
    ann, bob = customers.create(name="Ann"), customers.create(name="Bob")
    orders.bulk_create(model(customer=(ann, bob)[n % 2], total=n) for n in range(12))
    with transaction.atomic():
        locked = list(orders.select_for_update().filter(customer=ann).order_by("id"))
        for order in locked:
            order.total += 100
        orders.bulk_update(locked, ["total"])
        try:
            with transaction.atomic():
                orders.create(id=locked[0].id, customer=ann, total=1)
        except IntegrityError:
            print("duplicate")
    orders.bulk_create([model(id=locked[0].id, customer=bob, total=2)], ignore_conflicts=True)
    orders.update_or_create(id=locked[1].id, defaults={"total": 7})
    orders.filter(customer__name="Bob").update(total=F("total") * 2)
    print(
        list(customers.annotate(n=Count("order"), sum=Sum("order__total")).order_by("id").values())
    )
    print([order.customer.name for order in orders.select_related("customer").order_by("-id")[:3]])
    print(bob.delete())
    print(list(orders.order_by("id").values().iterator(chunk_size=5)))


def main():
    state = ProjectState()
    pending = enumerate(history())
    for step in sys.argv[2:]:
        if step == "work":
            work(state)
        else:
            state = migrate(state, *next(pending), apply=step == "migrate")


main()
