user: admin
