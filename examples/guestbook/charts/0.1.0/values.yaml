image: example.com/guestbook:0.1.0
replicas: 1
title: Guestbook
