"""Format 2."""

import secrets

import django.db.models.deletion
from django.db import migrations, models

import swallow_care.records.models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="StaffMember",
            fields=[
                ("id", models.AutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("password", models.CharField(max_length=128, verbose_name="password")),
                ("last_login", models.DateTimeField(blank=True, null=True, verbose_name="last login")),
                ("name", models.TextField()),
                ("folded_name", models.TextField(unique=True)),
                ("role", models.TextField()),
                ("pin", models.TextField(default="")),
                ("is_active", models.BooleanField(default=True)),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Channel",
            fields=[
                ("id", models.AutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.TextField(unique=True)),
                ("tried_s", models.FloatField()),
                ("problem", models.TextField(default="")),
            ],
        ),
        migrations.CreateModel(
            name="Invitation",
            fields=[
                ("id", models.AutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("digest", models.TextField(unique=True)),
                ("expires_s", models.FloatField()),
            ],
        ),
        migrations.CreateModel(
            name="Meal",
            fields=[
                ("id", models.AutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("changed_s", models.FloatField(db_index=True, default=0)),
                ("start_s", models.FloatField()),
                ("journal", models.TextField(default="")),
                ("from_s", models.FloatField(default=0)),
                ("uid", models.TextField(default=swallow_care.records.models.new_uid, unique=True)),
                ("input", models.TextField()),
                ("model", models.TextField()),
                ("kind", models.TextField(default="meal")),
                ("message_type", models.TextField(default="meal")),
                ("under_way", models.BooleanField(default=False)),
                ("cut_before", models.BooleanField(default=False)),
                ("cut_after", models.BooleanField(default=False)),
                ("withheld", models.BooleanField(default=False)),
                ("unclaimed_s", models.FloatField(null=True)),
                ("texture", models.IntegerField(null=True)),
                ("texture_entered", models.BooleanField(default=False)),
                ("coughing", models.TextField(default="")),
                ("help", models.TextField(default="")),
                ("note", models.TextField(default="")),
                ("duration_s", models.FloatField()),
                ("visible_share", models.FloatField()),
                ("swallows", models.IntegerField()),
                ("swallows_per_minute", models.FloatField(null=True)),
                ("longest_gap_s", models.FloatField(null=True)),
                ("repeated_swallows", models.IntegerField()),
                ("chews_per_swallow", models.FloatField(null=True)),
                ("first_third_per_minute", models.FloatField(null=True)),
                ("last_third_per_minute", models.FloatField(null=True)),
                ("length_s", models.FloatField(null=True)),
                ("rise_mm", models.FloatField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="Monitor",
            fields=[
                ("id", models.AutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("changed_s", models.FloatField(db_index=True, default=0)),
                ("uid", models.TextField(unique=True)),
                ("name", models.TextField()),
                ("link", models.JSONField(null=True)),
                ("position", models.JSONField(default=dict)),
                ("timeline", models.TextField(default="{}")),
                ("input", models.TextField(default="")),
                ("model", models.TextField(default="")),
                ("erased_through", models.IntegerField(default=0)),
                ("erased_journal", models.TextField(default="")),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Removal",
            fields=[
                ("id", models.AutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("type", models.TextField()),
                ("item", models.TextField()),
                ("why", models.TextField()),
                ("time_s", models.FloatField(db_index=True)),
            ],
        ),
        migrations.CreateModel(
            name="Resident",
            fields=[
                ("id", models.AutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("changed_s", models.FloatField(db_index=True, default=0)),
                ("uid", models.TextField(default=swallow_care.records.models.new_uid, unique=True)),
                ("former_uids", models.JSONField(default=list)),
                ("name", models.TextField()),
                ("simulated", models.BooleanField()),
                ("consent", models.TextField()),
                ("consent_s", models.FloatField()),
                ("withdrawn_s", models.FloatField(null=True)),
                ("clips", models.BooleanField(default=False)),
                ("identifier", models.TextField(default="")),
                ("archived", models.BooleanField(default=False)),
                ("texture", models.IntegerField(null=True)),
                ("texture_s", models.FloatField(null=True)),
                ("drink_level", models.IntegerField(null=True)),
                ("drink_level_s", models.FloatField(null=True)),
                ("verified_models", models.JSONField(default=list)),
                ("baseline_from_s", models.FloatField(default=0)),
                ("merged_from", models.TextField(default="")),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Site",
            fields=[
                ("id", models.AutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("secret", models.TextField(default=secrets.token_hex)),
                ("demo", models.BooleanField(default=False)),
                ("believed_s", models.FloatField(null=True)),
                ("undated_s", models.FloatField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="Token",
            fields=[
                ("id", models.AutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.TextField()),
                ("digest", models.TextField(unique=True)),
                ("made_s", models.FloatField()),
            ],
        ),
        migrations.CreateModel(
            name="Alert",
            fields=[
                ("id", models.AutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("changed_s", models.FloatField(db_index=True, default=0)),
                ("start_s", models.FloatField()),
                ("journal", models.TextField(default="")),
                ("from_s", models.FloatField(default=0)),
                ("uid", models.TextField(default=swallow_care.records.models.new_uid, unique=True)),
                ("rule", models.TextField()),
                ("text", models.TextField()),
                ("model", models.TextField(default="")),
                ("raised", models.BooleanField(default=True)),
                ("late", models.BooleanField(default=False)),
                ("ongoing", models.BooleanField(default=False)),
                ("acknowledged_s", models.FloatField(null=True)),
                ("acknowledged_by", models.TextField(default="")),
                ("done", models.TextField(default="")),
                ("notified", models.IntegerField(default=0)),
                ("notify_s", models.FloatField(db_index=True, null=True)),
                (
                    "repeat_of",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="repeats",
                        to="records.alert",
                    ),
                ),
                (
                    "monitor",
                    models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, to="records.monitor"),
                ),
                (
                    "resident",
                    models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, to="records.resident"),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Delivery",
            fields=[
                ("id", models.AutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("key", models.TextField(default=swallow_care.records.models.new_uid)),
                ("channel", models.TextField()),
                ("event", models.TextField()),
                ("reminder", models.BooleanField(default=False)),
                ("due_s", models.FloatField()),
                ("tries", models.IntegerField(default=0)),
                (
                    "alert",
                    models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, to="records.alert"),
                ),
            ],
        ),
        migrations.CreateModel(
            name="MealRecord",
            fields=[
                (
                    "meal",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        serialize=False,
                        to="records.meal",
                    ),
                ),
                ("packed", models.BinaryField()),
            ],
        ),
        migrations.AddField(
            model_name="meal",
            name="monitor",
            field=models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, to="records.monitor"),
        ),
        migrations.AddField(
            model_name="meal",
            name="resident",
            field=models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, to="records.resident"),
        ),
        migrations.CreateModel(
            name="FixedBaseline",
            fields=[
                ("id", models.AutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("texture", models.IntegerField()),
                ("model", models.TextField()),
                ("until_s", models.FloatField()),
                ("measures", models.JSONField()),
                ("resident", models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="records.resident")),
            ],
        ),
        migrations.CreateModel(
            name="Entry",
            fields=[
                ("id", models.AutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("time_s", models.FloatField(db_index=True)),
                ("who", models.TextField()),
                ("action", models.TextField()),
                ("subject", models.TextField()),
                ("changes", models.JSONField(default=dict)),
                ("blanked", models.BooleanField(default=False)),
                (
                    "alert",
                    models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, to="records.alert"),
                ),
                ("meal", models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, to="records.meal")),
                (
                    "other",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="+", to="records.resident"
                    ),
                ),
                (
                    "resident",
                    models.ForeignKey(null=True, on_delete=django.db.models.deletion.SET_NULL, to="records.resident"),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Clip",
            fields=[
                ("id", models.AutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("start_s", models.FloatField()),
                ("journal", models.TextField(default="")),
                ("from_s", models.FloatField(default=0)),
                ("uid", models.TextField(unique=True)),
                ("why", models.TextField()),
                ("event_from_s", models.FloatField()),
                ("event_to_s", models.FloatField()),
                ("seconds", models.FloatField()),
                ("verdict", models.TextField(default="")),
                ("strip", models.BinaryField(null=True)),
                (
                    "monitor",
                    models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, to="records.monitor"),
                ),
                (
                    "resident",
                    models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, to="records.resident"),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="BedsideTest",
            fields=[
                ("id", models.AutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("changed_s", models.FloatField(db_index=True, default=0)),
                ("start_s", models.FloatField()),
                ("journal", models.TextField(default="")),
                ("from_s", models.FloatField(default=0)),
                ("uid", models.TextField(default=swallow_care.records.models.new_uid, unique=True)),
                ("kind", models.TextField()),
                ("model", models.TextField(default="")),
                ("examiner", models.TextField(default="")),
                ("seconds", models.FloatField(null=True)),
                ("camera", models.JSONField(null=True)),
                ("result", models.JSONField(null=True)),
                (
                    "monitor",
                    models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, to="records.monitor"),
                ),
                (
                    "resident",
                    models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, to="records.resident"),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Advice",
            fields=[
                ("id", models.AutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("time_s", models.FloatField()),
                ("who", models.TextField()),
                ("by_therapist", models.BooleanField()),
                ("text", models.TextField()),
                ("resident", models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="records.resident")),
            ],
        ),
        migrations.CreateModel(
            name="Sitting",
            fields=[
                ("id", models.AutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("start_s", models.FloatField()),
                ("journal", models.TextField(default="")),
                ("from_s", models.FloatField(default=0)),
                ("to_s", models.FloatField(null=True)),
                ("named_s", models.FloatField(null=True)),
                ("unclaimed_s", models.FloatField(null=True)),
                ("erased", models.BooleanField(default=False)),
                (
                    "monitor",
                    models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, to="records.monitor"),
                ),
                (
                    "resident",
                    models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, to="records.resident"),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Publication",
            fields=[
                ("id", models.AutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("key", models.TextField(default=swallow_care.records.models.new_uid, unique=True)),
                ("unsent", models.JSONField(null=True)),
                (
                    "alert",
                    models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, to="records.alert"),
                ),
                ("meal", models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, to="records.meal")),
                ("monitor", models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, to="records.monitor")),
                (
                    "named",
                    models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, to="records.resident"),
                ),
            ],
            options={
                "indexes": [
                    models.Index(
                        condition=models.Q(("unsent__isnull", False)), fields=["id"], name="publications_unsent"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Observation",
            fields=[
                ("id", models.AutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("start_s", models.FloatField()),
                ("journal", models.TextField(default="")),
                ("from_s", models.FloatField(default=0)),
                ("sign", models.TextField()),
                (
                    "monitor",
                    models.ForeignKey(null=True, on_delete=django.db.models.deletion.PROTECT, to="records.monitor"),
                ),
                (
                    "resident",
                    models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, to="records.resident"),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["start_s"], name="observations_in_order")],
            },
        ),
        migrations.AddIndex(
            model_name="meal",
            index=models.Index(fields=["resident", "start_s"], name="meals_of_resident"),
        ),
        migrations.AddIndex(
            model_name="meal",
            index=models.Index(fields=["start_s"], name="meals_in_order"),
        ),
        migrations.AddIndex(
            model_name="meal",
            index=models.Index(fields=["monitor", "journal", "from_s"], name="meals_at"),
        ),
        migrations.AddIndex(
            model_name="meal",
            index=models.Index(
                condition=models.Q(("under_way", True)), fields=["monitor", "from_s"], name="meals_under_way"
            ),
        ),
        migrations.AddConstraint(
            model_name="fixedbaseline",
            constraint=models.UniqueConstraint(fields=("resident", "texture", "model"), name="one_baseline"),
        ),
        migrations.AddIndex(
            model_name="alert",
            index=models.Index(condition=models.Q(("acknowledged_s", None)), fields=["raised"], name="alerts_waiting"),
        ),
        migrations.AddIndex(
            model_name="alert",
            index=models.Index(fields=["monitor", "journal", "from_s"], name="alerts_at"),
        ),
        migrations.AddIndex(
            model_name="sitting",
            index=models.Index(fields=["monitor", "journal", "from_s"], name="sittings_in_order"),
        ),
        migrations.AddIndex(
            model_name="sitting",
            index=models.Index(condition=models.Q(("to_s", None)), fields=["monitor"], name="sittings_under_way"),
        ),
        migrations.AddIndex(
            model_name="sitting",
            index=models.Index(fields=["resident", "start_s"], name="sittings_of"),
        ),
    ]
