from django.contrib.auth.views import LoginView
from django.urls import path

from . import views

urlpatterns = [
    path("accounts/login/", LoginView.as_view()),
    path("orders/", views.order_form),
    path("thanks/", views.thanks),
    path("api/orders/", views.order_api),
    path("hooks/github/", views.github_hook),
    path("hooks/stripe/", views.stripe_hook),
]
