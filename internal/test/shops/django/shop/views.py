import hmac
import json
import time
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

from django.conf import settings
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import HttpResponse, HttpResponseBadRequest, HttpResponseForbidden
from django.shortcuts import redirect, render
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST
from rest_framework.decorators import api_view
from rest_framework.response import Response

from .models import Order

warehouse = build_opener(ProxyHandler({}))


def place(reference, customer):
    """Makes an order, unless the warehouse says that the goods are sold out."""
    with warehouse.open(settings.WAREHOUSE_URL + "?" + urlencode({"reference": reference})) as answer:
        if answer.read() != b"in stock":
            return None
    return Order.objects.create(reference=reference, customer=customer)


@login_required
def order_form(request):
    if request.method != "POST":
        return render(request, "order.html")
    if order := place(request.POST["reference"], request.user.username):
        messages.success(request, f"We have your order {order.reference}.")
        return redirect("/thanks/")
    return render(request, "order.html", {"sold_out": True})


@login_required
def thanks(request):
    return render(request, "thanks.html")


@api_view(["POST"])
def order_api(request):
    if order := place(request.data["reference"], request.user.username):
        return Response({"reference": order.reference}, status=201)
    return Response({"detail": "sold out"}, status=409)


def sign(payload):
    return hmac.new(settings.WEBHOOK_SECRET, payload, "sha256").hexdigest()


def take_event(request, provider):
    return HttpResponse(status=204 if place(json.loads(request.body)["reference"], provider) else 409)


@csrf_exempt
@require_POST
def github_hook(request):
    """The signature covers the body alone, as GitHub's does."""
    if not hmac.compare_digest(request.headers.get("X-Hub-Signature-256", ""), "sha256=" + sign(request.body)):
        return HttpResponseForbidden("wrong signature")
    return take_event(request, "github")


@csrf_exempt
@require_POST
def stripe_hook(request):
    """The signature covers a time too, and soon expires, as Stripe's does."""
    parts = dict(part.split("=", 1) for part in request.headers["Stripe-Signature"].split(","))
    if not hmac.compare_digest(parts["v1"], sign(parts["t"].encode() + b"." + request.body)):
        return HttpResponseBadRequest("wrong signature")
    if time.time() - int(parts["t"]) > settings.WEBHOOK_TOLERANCE:
        return HttpResponseBadRequest("the signature has expired")
    return take_event(request, "stripe")
