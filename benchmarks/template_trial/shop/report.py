with open("fruit.txt") as fruit:
    print(len(fruit.readlines()), "kinds of fruit in stock")
