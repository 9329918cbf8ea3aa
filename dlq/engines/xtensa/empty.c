/* The program against which a model's size is measured. */
int main(void) { return 0; }
