"""What the running bot does with one cluster: it scans, delivers messages and answers people.

`alerting` decides what to say and writes it to the outbox, `delivery` takes it from there to Slack, and `interactions`
answers commands and buttons. They share one view of the cluster (`cluster`), and `wiring` puts them together. Services
own the database transactions; the rules that they apply are in the layers below.
"""
