"""Makes the database, with a user for each name in the arguments, and prints their API tokens as JSON."""

import json
import os
import sys

import django
from django.contrib.auth import get_user_model
from django.contrib.auth.hashers import make_password
from django.core.management import call_command

django.setup()
call_command("migrate", run_syncdb=True, verbosity=0)

from rest_framework.authtoken.models import Token  # a model can be imported only after the setup

password = make_password(os.environ["SHOP_PASSWORD"])
users = [get_user_model().objects.create(username=name, password=password) for name in sys.argv[1:]]
print(json.dumps({user.username: Token.objects.create(user=user).key for user in users}))
