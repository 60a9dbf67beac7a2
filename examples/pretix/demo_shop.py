"""An unchanged pretix with two events on sale. start-pretix serves it with gunicorn."""

from datetime import timedelta
from wsgiref.types import WSGIApplication

import pretix.wsgi  # This sets up Django, so it must come before the models.
from django.conf import settings
from django.db import connections
from django.utils import timezone
from django_scopes import scopes_disabled
from pretix.base.models import Event, Organizer
from whitenoise import WhiteNoise


def create_event(organizer: Organizer, name: str, slug: str) -> None:
    """Puts 100 tickets on sale, which are paid for by hand."""
    with scopes_disabled():
        event = Event.objects.create(
            organizer=organizer,
            name=name,
            slug=slug,
            date_from=timezone.now() + timedelta(days=90),
            currency="EUR",
            live=True,
            plugins="pretix.plugins.manualpayment",
        )
        event.settings.payment_manual__enabled = True
        ticket = event.items.create(name="Ticket", default_price=25)
        event.quotas.create(name="Hall", size=100).items.add(ticket)


def create_application() -> WSGIApplication:
    """Fills the empty database, and returns pretix with its static files."""
    settings.EMAIL_BACKEND = "django.core.mail.backends.console.EmailBackend"  # Mail is printed, not sent.
    organizer = Organizer.objects.create(name="Demo", slug="demo")
    create_event(organizer, "Concert", "concert")
    create_event(organizer, "Gala", "gala.2027")
    connections.close_all()  # The worker is forked from this process, and must open its own.
    return WhiteNoise(pretix.wsgi.application, root=settings.STATIC_ROOT, prefix=settings.STATIC_URL)
