from django.db import models


class Order(models.Model):
    # The reference is not unique, so that an order which arrives twice leaves two rows.
    reference = models.TextField()
    customer = models.TextField()
